/* The lists and dicts of value.h. */
#include <string.h>

#include "runtime/text/template/jinja/values/value.h"

enum {
    ITEMS_PASSED_PER_STEP = 8
};

/* Lists share a store. Only one that ends where the used items end may grow in place. */
struct list_store {
    uint32_t used;
    uint32_t capacity;
    struct value items[];
};

static bool make_room(struct workspace *space, struct list *list)
{
    struct list_store *store = list->store;
    if (store && list->items + list->count == store->items + store->used &&
        store->used < store->capacity)
        return true;

    uint32_t capacity = list->count + list->count / 2 + 2;
    store = workspace_allocate(space, sizeof *store + capacity * sizeof(struct value));
    if (!store)
        return false;
    *store = (struct list_store){.used = list->count, .capacity = capacity};
    if (list->count > 0)
        memcpy(store->items, list->items, list->count * sizeof(struct value));
    *list = (struct list){.items = store->items, .store = store, .count = list->count};
    return true;
}

void list_append(struct workspace *space, struct list *list, struct value item)
{
    if (!workspace_spend(space, 1) || !make_room(space, list))
        return;
    list->items[list->count++] = item;
    list->store->used++;
}

void list_append_all(struct workspace *space, struct list *list, struct list more)
{
    for (uint32_t i = 0; i < more.count && !space->failed; i++)
        list_append(space, list, more.items[i]);
}

uint32_t list_find(struct workspace *space, struct list list, struct value wanted)
{
    for (uint32_t i = 0; i < list.count; i++) {
        const struct value *item = &list.items[i];
        /* Every variable and attribute is found here, and most names differ in length. */
        if (wanted.kind == VALUE_STRING && item->kind == VALUE_STRING &&
            item->text.length != wanted.text.length)
            continue;
        if (value_equal(space, *item, wanted))
            return workspace_spend(space, i / ITEMS_PASSED_PER_STEP) ? i : list.count;
    }
    workspace_spend(space, list.count / ITEMS_PASSED_PER_STEP);
    return list.count;
}

const struct value *dict_find(struct workspace *space, const struct dict *dict, struct value key)
{
    uint32_t index = list_find(space, dict->keys, key);
    return index < dict->keys.count ? &dict->values.items[index] : NULL;
}

void dict_add(struct workspace *space, struct dict *dict, struct value key, struct value value)
{
    /* In this order, a failure leaves no key without a value. */
    list_append(space, &dict->values, value);
    list_append(space, &dict->keys, key);
}

void dict_set(struct workspace *space, struct dict *dict, struct value key, struct value value)
{
    uint32_t index = list_find(space, dict->keys, key);
    if (index < dict->keys.count)
        dict->values.items[index] = value;
    else
        dict_add(space, dict, key, value);
}

static void clear(struct list *list)
{
    if (list->store)
        list->store->used = 0;
    list->count = 0;
}

void dict_clear(struct dict *dict)
{
    clear(&dict->keys);
    clear(&dict->values);
}

struct list dict_pairs(struct workspace *space, const struct dict *dict)
{
    struct list pairs = {0};
    for (uint32_t i = 0; i < dict->keys.count && !space->failed; i++)
        list_append(space, &pairs, value_pair(space, dict->keys.items[i], dict->values.items[i]));
    return pairs;
}
