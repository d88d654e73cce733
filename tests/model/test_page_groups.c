#include "runtime/model/describe/page_groups.h"
#include "tests/support/check_main.h"

enum {
    MOST_LAYERS = 70,
    WINDOW = 512,
};

static bool gives_each_layer_its_own_place(uint32_t full_layers, uint32_t sliding_layers)
{
    uint32_t layers;
    struct page_groups groups = page_groups_plan(full_layers, sliding_layers, WINDOW, &layers);
    bool taken[MAX_PAGE_GROUPS][2 * MOST_LAYERS] = {0};
    for (uint32_t layer = 0; layer < full_layers + sliding_layers; layer++) {
        uint32_t window = layer < full_layers ? 0 : WINDOW;
        struct cache_place place =
            page_groups_place(&groups, layers, window, window ? layer - full_layers : layer);
        if (place.group >= groups.count || place.layer >= layers ||
            groups.windows[place.group] != window || taken[place.group][place.layer])
            return false;
        taken[place.group][place.layer] = true;
    }
    for (uint32_t group = 0; group < groups.count; group++) {
        if (!taken[group][0])
            return false;
    }
    return true;
}

START_TEST(each_layer_has_its_own_place_in_a_group_with_its_window)
{
    for (uint32_t full = 0; full < MOST_LAYERS; full++) {
        for (uint32_t sliding = full == 0; sliding < MOST_LAYERS; sliding++) {
            if (!gives_each_layer_its_own_place(full, sliding))
                ck_abort_msg("%u full and %u sliding layers", full, sliding);
        }
    }
}
END_TEST

START_TEST(published_shapes_waste_little)
{
    uint32_t layers;
    struct page_groups llama = page_groups_plan(32, 0, 0, &layers);
    ck_assert_uint_eq(llama.count, 1);
    ck_assert_uint_eq(layers, 32);

    struct page_groups gemma = page_groups_plan(5, 29, 1024, &layers);
    ck_assert_uint_eq(gemma.count, 7);
    ck_assert_uint_eq(layers, 5);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("page groups");
    tcase_add_test(tests, each_layer_has_its_own_place_in_a_group_with_its_window);
    tcase_add_test(tests, published_shapes_waste_little);
    Suite *suite = suite_create("page groups");
    suite_add_tcase(suite, tests);
    return suite;
}
