#include "runtime/text/tokenizer/characters/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/arithmetic.h"

enum {
    NEXT_LINE = 0x85
};

/* Unicode's general categories, by their own abbreviations. */
enum category {
    LU,
    LL,
    LM,
    LO,
    MN,
    MC,
    ND,
    NO
};

struct range {
    uint32_t first;
    uint32_t last;
};

struct categorized_range {
    struct range range;
    enum category category;
};

/* An old character of each category, of three bytes and of four. */
static const uint32_t stand_ins[][2] = {
    [LU] = {0x10A0, 0x10400}, [LL] = {0x10D0, 0x10428}, [LM] = {0x081A, 0x16B40},
    [LO] = {0x0800, 0x10000}, [MN] = {0x0816, 0x101FD}, [MC] = {0x0903, 0x11000},
    [ND] = {0x0966, 0x104A0}, [NO] = {0x09F4, 0x10107},
};

/* The letters, marks and numbers of Unicode 15 and 16. */
static const struct categorized_range newer_characters[] = {
    {{0x0897, 0x0897}, MN},   {{0x0CF3, 0x0CF3}, MC},   {{0x0ECE, 0x0ECE}, MN},
    {{0x1C89, 0x1C89}, LU},   {{0x1C8A, 0x1C8A}, LL},   {{0xA7CB, 0xA7CC}, LU},
    {{0xA7CD, 0xA7CD}, LL},   {{0xA7DA, 0xA7DA}, LU},   {{0xA7DB, 0xA7DB}, LL},
    {{0xA7DC, 0xA7DC}, LU},   {{0x105C0, 0x105F3}, LO}, {{0x10D40, 0x10D49}, ND},
    {{0x10D4A, 0x10D4D}, LO}, {{0x10D4E, 0x10D4E}, LM}, {{0x10D4F, 0x10D4F}, LO},
    {{0x10D50, 0x10D65}, LU}, {{0x10D69, 0x10D6D}, MN}, {{0x10D6F, 0x10D6F}, LM},
    {{0x10D70, 0x10D85}, LL}, {{0x10EC2, 0x10EC4}, LO}, {{0x10EFC, 0x10EFF}, MN},
    {{0x1123F, 0x11240}, LO}, {{0x11241, 0x11241}, MN}, {{0x11380, 0x11389}, LO},
    {{0x1138B, 0x1138B}, LO}, {{0x1138E, 0x1138E}, LO}, {{0x11390, 0x113B5}, LO},
    {{0x113B7, 0x113B7}, LO}, {{0x113B8, 0x113BA}, MC}, {{0x113BB, 0x113C0}, MN},
    {{0x113C2, 0x113C2}, MC}, {{0x113C5, 0x113C5}, MC}, {{0x113C7, 0x113CA}, MC},
    {{0x113CC, 0x113CD}, MC}, {{0x113CE, 0x113CE}, MN}, {{0x113CF, 0x113CF}, MC},
    {{0x113D0, 0x113D0}, MN}, {{0x113D1, 0x113D1}, LO}, {{0x113D2, 0x113D2}, MN},
    {{0x113D3, 0x113D3}, LO}, {{0x113E1, 0x113E2}, MN}, {{0x116D0, 0x116E3}, ND},
    {{0x1171E, 0x1171E}, MC}, {{0x11BC0, 0x11BE0}, LO}, {{0x11BF0, 0x11BF9}, ND},
    {{0x11F00, 0x11F01}, MN}, {{0x11F02, 0x11F02}, LO}, {{0x11F03, 0x11F03}, MC},
    {{0x11F04, 0x11F10}, LO}, {{0x11F12, 0x11F33}, LO}, {{0x11F34, 0x11F35}, MC},
    {{0x11F36, 0x11F3A}, MN}, {{0x11F3E, 0x11F3F}, MC}, {{0x11F40, 0x11F40}, MN},
    {{0x11F41, 0x11F41}, MC}, {{0x11F42, 0x11F42}, MN}, {{0x11F50, 0x11F59}, ND},
    {{0x11F5A, 0x11F5A}, MN}, {{0x1342F, 0x1342F}, LO}, {{0x13440, 0x13440}, MN},
    {{0x13441, 0x13446}, LO}, {{0x13447, 0x13455}, MN}, {{0x13460, 0x143FA}, LO},
    {{0x16100, 0x1611D}, LO}, {{0x1611E, 0x16129}, MN}, {{0x1612A, 0x1612C}, MC},
    {{0x1612D, 0x1612F}, MN}, {{0x16130, 0x16139}, ND}, {{0x16D40, 0x16D42}, LM},
    {{0x16D43, 0x16D6A}, LO}, {{0x16D6B, 0x16D6C}, LM}, {{0x16D70, 0x16D79}, ND},
    {{0x18CFF, 0x18CFF}, LO}, {{0x1B132, 0x1B132}, LO}, {{0x1B155, 0x1B155}, LO},
    {{0x1CCF0, 0x1CCF9}, ND}, {{0x1D2C0, 0x1D2D3}, NO}, {{0x1DF25, 0x1DF2A}, LL},
    {{0x1E030, 0x1E06D}, LM}, {{0x1E08F, 0x1E08F}, MN}, {{0x1E4D0, 0x1E4EA}, LO},
    {{0x1E4EB, 0x1E4EB}, LM}, {{0x1E4EC, 0x1E4EF}, MN}, {{0x1E4F0, 0x1E4F9}, ND},
    {{0x1E5D0, 0x1E5ED}, LO}, {{0x1E5EE, 0x1E5EF}, MN}, {{0x1E5F0, 0x1E5F0}, LO},
    {{0x1E5F1, 0x1E5FA}, ND}, {{0x2B739, 0x2B739}, LO}, {{0x2EBF0, 0x2EE5D}, LO},
    {{0x31350, 0x323AF}, LO},
};

static const struct range numbers_of_unicode_17[] = {{0x11DE0, 0x11DE9}, {0x16FF4, 0x16FF6}};

/* The characters of Unicode 10 to 14 that normalization would move or change. */
static const struct range unnormalized_characters[] = {
    {0x07FD, 0x07FD},   {0x0898, 0x089F},   {0x08CA, 0x08D3},   {0x09FE, 0x09FE},
    {0x0C3C, 0x0C3C},   {0x0D3B, 0x0D3C},   {0x0EBA, 0x0EBA},   {0x1715, 0x1715},
    {0x1ABF, 0x1ACE},   {0x1DF6, 0x1DFA},   {0x32FF, 0x32FF},   {0xA7F2, 0xA7F4},
    {0xA82C, 0xA82C},   {0xAB69, 0xAB69},   {0x10781, 0x10785}, {0x10787, 0x107B0},
    {0x107B2, 0x107BA}, {0x10D24, 0x10D27}, {0x10EAB, 0x10EAC}, {0x10F46, 0x10F50},
    {0x10F82, 0x10F85}, {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x1145E, 0x1145E},
    {0x11839, 0x1183A}, {0x11930, 0x11930}, {0x11938, 0x11938}, {0x1193D, 0x1193E},
    {0x11943, 0x11943}, {0x119E0, 0x119E0}, {0x11A34, 0x11A34}, {0x11A47, 0x11A47},
    {0x11A99, 0x11A99}, {0x11D42, 0x11D42}, {0x11D44, 0x11D45}, {0x11D97, 0x11D97},
    {0x16FF0, 0x16FF1}, {0x1E130, 0x1E136}, {0x1E2AE, 0x1E2AE}, {0x1E2EC, 0x1E2EF},
    {0x1F16C, 0x1F16C}, {0x1FBF0, 0x1FBF9},
};

/* A table's row is a range, or begins with one. */
static int compare_with_range(const void *key, const void *row)
{
    uint32_t character = *(const uint32_t *)key;
    const struct range *range = row;
    return (character > range->last) - (character < range->first);
}

#define FIND_RANGE(table, character)                                                               \
    bsearch(&(character), table, COUNT_OF(table), sizeof(table)[0], compare_with_range)

uint32_t unicode_stand_in(uint32_t character)
{
    if (character < newer_characters[0].range.first)
        return character;
    const struct categorized_range *range = FIND_RANGE(newer_characters, character);
    return range ? stand_ins[range->category][character >= 0x10000] : character;
}

static bool has_category(uint32_t character, utf8proc_category_t first, utf8proc_category_t last)
{
    utf8proc_category_t category = utf8proc_category((int32_t)unicode_stand_in(character));
    return category >= first && category <= last;
}

bool unicode_is_number(uint32_t character)
{
    if (character < 0x80)
        return character >= '0' && character <= '9';
    return has_category(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO) ||
           FIND_RANGE(numbers_of_unicode_17, character);
}

bool unicode_is_space(uint32_t character)
{
    return (character >= '\t' && character <= '\r') || character == NEXT_LINE ||
           has_category(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool unicode_is_word(uint32_t character)
{
    /* Two joiners, and the letters in circles and squares. */
    static const struct range others[] = {
        {0x200C, 0x200D},   {0x24B6, 0x24E9},   {0x1F130, 0x1F149},
        {0x1F150, 0x1F169}, {0x1F170, 0x1F189},
    };
    return has_category(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
           has_category(character, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC) ||
           FIND_RANGE(others, character);
}

bool unicode_escapes_normalization(uint32_t character)
{
    return FIND_RANGE(unnormalized_characters, character) ||
           unicode_stand_in(character) != character;
}
