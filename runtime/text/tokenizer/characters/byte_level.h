/* GPT-2's alphabet, which spells every byte as a visible character: as itself where Latin-1 has
 * one, and else as the next from U+0100 on. */
#pragma once

#include <stdint.h>

enum {
    NOT_A_BYTE = -1,

    /* The bytes that Latin-1 does not show: those up to the space, a run, and one more. */
    LATIN1_DELETE = 0x7F,
    LATIN1_NO_BREAK_SPACE = 0xA0,
    LATIN1_SOFT_HYPHEN = 0xAD,

    SPELLING_OF_NUL = 0x100,
    SPELLING_OF_DELETE = SPELLING_OF_NUL + ' ' + 1,
    SPELLING_OF_SOFT_HYPHEN = SPELLING_OF_DELETE + (LATIN1_NO_BREAK_SPACE - LATIN1_DELETE) + 1,
};

static inline uint32_t byte_level_character(uint8_t byte)
{
    if (byte <= ' ')
        return SPELLING_OF_NUL + byte;
    if (byte >= LATIN1_DELETE && byte <= LATIN1_NO_BREAK_SPACE)
        return SPELLING_OF_DELETE + (byte - LATIN1_DELETE);
    return byte == LATIN1_SOFT_HYPHEN ? SPELLING_OF_SOFT_HYPHEN : byte;
}

static inline int byte_level_byte(uint32_t character)
{
    if (character < SPELLING_OF_NUL)
        return byte_level_character((uint8_t)character) == character ? (int)character : NOT_A_BYTE;
    if (character < SPELLING_OF_DELETE)
        return (int)character - SPELLING_OF_NUL;
    if (character < SPELLING_OF_SOFT_HYPHEN)
        return (int)character - SPELLING_OF_DELETE + LATIN1_DELETE;
    return character == SPELLING_OF_SOFT_HYPHEN ? LATIN1_SOFT_HYPHEN : NOT_A_BYTE;
}
