/* The steps of history_adapt. Each is described where it is defined. */
#pragma once

#include "runtime/text/template/history/adapt.h"

/* turns.c */
void rename_developers(struct history *history);
void drop_empty_answers(struct history *history);
void join_leading_system(struct history *history);
void fold_later_system(struct history *history);
void give_system_to_user(struct history *history);
void join_users(struct history *history);
void join_assistants(struct history *history);
void answer_before_user(struct history *history);
void start_with_user(struct history *history);
void have_a_user(struct history *history);

/* hermes.c */
void write_tools_as_text(struct history *history);
void write_calls_as_text(struct history *history);
void write_stray_results_as_text(struct history *history);

/* calls.c */
void name_results(struct history *history);
void make_one_call_a_turn(struct history *history);
void put_content_before_calls(struct history *history);
void put_content_in_result(struct history *history);
void put_content_in_thinking(struct history *history);

/* tools.c */
void write_defaults_as_text(struct history *history);
void describe_keyword_parameters(struct history *history);

/* harmony.c */
void part_quoted_headers(struct history *history);
