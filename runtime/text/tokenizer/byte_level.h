/* GPT-2's alphabet, which spells every byte as a visible character: as itself where Latin-1 has
 * one, and else as the next from U+0100 on. */
#pragma once

#include <stdint.h>

enum {
    NOT_A_BYTE = -1
};

static inline uint32_t byte_level_character(uint8_t byte)
{
    if (byte <= 0x20)
        return 0x100 + byte;
    if (byte >= 0x7F && byte <= 0xA0)
        return 0x121 + (byte - 0x7F);
    return byte == 0xAD ? 0x143 : byte;
}

static inline int byte_level_byte(uint32_t character)
{
    if (character < 0x100)
        return byte_level_character((uint8_t)character) == character ? (int)character : NOT_A_BYTE;
    if (character <= 0x120)
        return (int)character - 0x100;
    if (character <= 0x142)
        return (int)character - 0x121 + 0x7F;
    return character == 0x143 ? 0xAD : NOT_A_BYTE;
}
