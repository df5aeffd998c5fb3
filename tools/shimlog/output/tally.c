#include "tools/shimlog/output/tally.h"

enum {
    MOST_BYTES = 2 << 20
};

/* As in Misra and Gries's summary: all lose one, and what has nothing left is forgotten. */
static void forget_rarest(struct tally *tally)
{
    struct tally_item *item = tally->items, *next;
    HASH_CLEAR(hh, tally->items);
    for (; item; item = next) {
        next = item->hh.next;
        unsigned length = item->hh.keylen;
        if (item->weight > 1) {
            item->weight--;
            HASH_ADD(hh, tally->items, key, length, item);
        } else {
            tally->bytes -= sizeof *item + length;
            free(item);
        }
    }
    tally->is_approximate = true;
}

void tally_add(struct tally *tally, const char *key, size_t length)
{
    struct tally_item *item;
    HASH_FIND(hh, tally->items, key, length, item);
    if (!item) {
        while (tally->bytes > MOST_BYTES)
            forget_rarest(tally);
        item = calloc(1, sizeof *item + length + 1);
        if (!item)
            die("out of memory");
        memcpy(item->key, key, length);
        tally->bytes += sizeof *item + length;
        HASH_ADD(hh, tally->items, key, length, item);
    }
    item->count++;
    item->weight++;
}

static int by_frequency(const struct tally_item *a, const struct tally_item *b)
{
    return a->count != b->count ? (a->count < b->count ? 1 : -1) : strcmp(a->key, b->key);
}

const struct tally_item *tally_sort(struct tally *tally)
{
    HASH_SORT(tally->items, by_frequency);
    return tally->items;
}
