#include "server/api/request/prompt.h"

#include "base/scoped.h"
#include "base/utf8.h"
#include "server/api/fields.h"

static bool spell_echo(struct prompt *prompt)
{
    SCOPED_BUFFER json = {0};
    json_write_escaped(&json, prompt->echo.data, prompt->echo.length);
    prompt->echo_characters = utf8_count(prompt->echo.data, prompt->echo.length);
    prompt->spelt_echo = shared_buffer_new(&json);
    return prompt->spelt_echo != NULL;
}

static bool spell_ids(struct prompt *prompt)
{
    SCOPED_BUFFER json = {0};
    token_ids_write(&prompt->tokens, &json);
    prompt->spelt_ids = shared_buffer_new(&json);
    return prompt->spelt_ids != NULL;
}

bool prompt_spell(struct prompt *prompt, bool with_ids, struct error *err)
{
    if ((prompt->echo.length > 0 && !spell_echo(prompt)) || (with_ids && !spell_ids(prompt)))
        return error_out_of_memory(err);
    return true;
}

size_t prompt_spelt_bytes(const struct prompt *prompt)
{
    return shared_buffer_length(prompt->spelt_echo) + shared_buffer_length(prompt->spelt_ids);
}

void prompt_release(struct prompt *prompt)
{
    token_list_release(&prompt->tokens);
    buffer_release(&prompt->echo);
    shared_buffer_let_go(MOVE(prompt->spelt_echo));
    shared_buffer_let_go(MOVE(prompt->spelt_ids));
}
