/* Unicode as the tokenizers library knows it. Its patterns have version 16, its digits 17 and its
 * normal forms 9, whereas the libraries that we link may be as old as version 14. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For a letter, mark or number newer than Unicode 14, an old one of the same category and the
 * same length in UTF-8. Any other character stands for itself. */
uint32_t unicode_stand_in(uint32_t character);
bool unicode_is_number(uint32_t character);
bool unicode_is_space(uint32_t character);
/* What \w matches. */
bool unicode_is_word(uint32_t character);
/* Whether normalization passes the character by, for being newer than Unicode 9. */
bool unicode_escapes_normalization(uint32_t character);
