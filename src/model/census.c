#include "model/census.h"

#include <ctype.h>
#include <string.h>

Census *census_new(void)
{
    Census *census = alloc_zeroed(1, sizeof *census);
    atomic_init(&census->references, 1);
    return census;
}

/* The awaits, grouped by waiter: task N's are awaited[first[N]] up to awaited[first[N + 1]]. */
typedef struct {
    uint32_t *first, *awaited;
} Graph;

static Graph graph_of(const Census *census)
{
    Graph graph = {alloc_zeroed(census->tasks.count + 2, sizeof(uint32_t)),
                   alloc_zeroed(census->awaits.count, sizeof(uint32_t))};
    for (size_t at = 0; at < census->awaits.count; at++)
        graph.first[census->awaits.items[at].waiter + 2]++;
    for (size_t at = 2; at < census->tasks.count + 2; at++)
        graph.first[at] += graph.first[at - 1];
    for (size_t at = 0; at < census->awaits.count; at++) {
        Await await = census->awaits.items[at];
        graph.awaited[graph.first[await.waiter + 1]++] = await.awaited;
    }
    return graph;
}

/* A depth-first search gives each task one parent, and finds the cycles as Tarjan's strongly
 * connected components. The parents are its stack, so it needs no recursion. */
typedef struct {
    uint32_t order, lowest, next_await;
    bool is_pending, is_awaited;
} Visit;

typedef struct {
    Task *tasks;
    Graph graph;
    Visit *visits;
    VEC(uint32_t) pending;
    uint32_t visited;
    uint32_t *cycle_of;
    bool has_cycle;
} Search;

static void set_parent(Task *tasks, uint32_t task, uint32_t parent)
{
    tasks[task].parent = parent;
    if (parent != NO_INDEX)
        tasks[parent].flags |= TASK_HAS_CHILD;
}

static void enter(Search *search, uint32_t task, uint32_t parent)
{
    Visit *visit = &search->visits[task];
    visit->order = visit->lowest = ++search->visited;
    visit->next_await = search->graph.first[task];
    visit->is_pending = true;
    vec_push(&search->pending, task);
    set_parent(search->tasks, task, parent);
}

static void close_component(Search *search, uint32_t first)
{
    bool is_cycle = *vec_last(&search->pending) != first;
    for (uint32_t member = NO_INDEX; member != first;) {
        member = search->pending.items[--search->pending.count];
        search->visits[member].is_pending = false;
        search->cycle_of[member] = first;
        if (is_cycle)
            search->tasks[member].flags |= TASK_DEADLOCKED;
        search->has_cycle |= (search->tasks[member].flags & TASK_DEADLOCKED) != 0;
    }
}

static void search_from(Search *search, uint32_t root)
{
    enter(search, root, NO_INDEX);
    for (uint32_t task = root; task != NO_INDEX;) {
        Visit *visit = &search->visits[task];
        if (visit->next_await < search->graph.first[task + 1]) {
            uint32_t awaited = search->graph.awaited[visit->next_await++];
            if (awaited == task) {
                search->tasks[task].flags |= TASK_DEADLOCKED;
            } else if (!search->visits[awaited].order) {
                enter(search, awaited, task);
                task = awaited;
            } else if (search->visits[awaited].is_pending) {
                visit->lowest = MIN(visit->lowest, search->visits[awaited].order);
            }
            continue;
        }
        if (visit->lowest == visit->order)
            close_component(search, task);
        task = search->tasks[task].parent;
        if (task != NO_INDEX)
            search->visits[task].lowest = MIN(search->visits[task].lowest, visit->lowest);
    }
}

static void link_tasks(Census *census)
{
    Search search = {.tasks = census->tasks.items,
                     .graph = graph_of(census),
                     .visits = alloc_zeroed(census->tasks.count, sizeof(Visit)),
                     .cycle_of = alloc_resize(NULL, census->tasks.count, sizeof(uint32_t))};
    for (uint32_t task = 0; task < census->tasks.count; task++)
        search.cycle_of[task] = task;
    for (size_t at = 0; at < census->awaits.count; at++)
        search.visits[census->awaits.items[at].awaited].is_awaited = true;
    for (uint32_t task = 0; task < census->tasks.count; task++)
        search.tasks[task].flags &= TASK_RUNNING | TASK_DEGRADED;
    /* Tasks that nobody awaits come first. What is left hangs from a cycle. */
    for (uint32_t task = 0; task < census->tasks.count; task++)
        if (!search.visits[task].is_awaited)
            search_from(&search, task);
    for (size_t at = 0; at < census->awaits.count; at++)
        if (!search.visits[census->awaits.items[at].waiter].order)
            search_from(&search, census->awaits.items[at].waiter);
    /* That may have begun beneath a cycle. A task that is on none can take any waiter. */
    for (size_t at = 0; at < census->awaits.count; at++) {
        Await await = census->awaits.items[at];
        const Task *awaited = &search.tasks[await.awaited];
        if (awaited->parent == NO_INDEX && !(awaited->flags & TASK_DEADLOCKED))
            set_parent(search.tasks, await.awaited, await.waiter);
    }
    if (search.has_cycle)
        census->cycle_of = search.cycle_of;
    else
        free(search.cycle_of);
    vec_done(&search.pending);
    free(search.visits);
    free(search.graph.first);
    free(search.graph.awaited);
}

/* A radix sort, by the bits of the ids from `lowest` on. It is several times as fast as qsort(). */
static uint32_t *order_by_bits(const Task *tasks, size_t count, unsigned lowest)
{
    uint32_t *order = alloc_zeroed(count, sizeof *order);
    uint32_t *next = alloc_zeroed(count, sizeof *next);
    for (uint32_t task = 0; task < count; task++)
        order[task] = task;
    for (unsigned shift = lowest; count && shift < 64; shift += 8) {
        uint32_t starts[257] = {0};
        for (size_t task = 0; task < count; task++)
            starts[(tasks[task].id >> shift & 0xFF) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t at = 0; at < count; at++)
            next[starts[tasks[order[at]].id >> shift & 0xFF]++] = order[at];
        uint32_t *spare = order;
        order = next;
        next = spare;
    }
    free(next);
    return order;
}

/* Ids are hashes, so their upper halves nearly always settle the order. */
static uint32_t *order_by_id(const Task *tasks, size_t count)
{
    uint32_t *order = order_by_bits(tasks, count, 32);
    size_t at = 1;
    while (at < count && tasks[order[at - 1]].id <= tasks[order[at]].id)
        at++;
    if (at >= count)
        return order;
    free(order);
    return order_by_bits(tasks, count, 0);
}

void census_finish(Census *census)
{
    vec_trim(&census->tasks);
    vec_trim(&census->awaits);
    vec_trim(&census->names);
    link_tasks(census);
    census->by_id = order_by_id(census->tasks.items, census->tasks.count);
}

Census *census_copy(const Census *census)
{
    Census *copy = census_new();
    copy->tick = census->tick;
    copy->partial = census->partial;
    memcpy(copy->unfit, census->unfit, sizeof copy->unfit);
    vec_copy(&copy->tasks, &census->tasks);
    vec_copy(&copy->awaits, &census->awaits);
    vec_copy(&copy->names, &census->names);
    size_t index_bytes = census->tasks.count * sizeof(uint32_t);
    copy->by_id = alloc_copy(census->by_id, index_bytes);
    copy->cycle_of = census->cycle_of ? alloc_copy(census->cycle_of, index_bytes) : NULL;
    return copy;
}

Census *census_retain(Census *census)
{
    if (census)
        census->references++;
    return census;
}

void census_release(Census *census)
{
    if (!census || --census->references)
        return;
    vec_done(&census->tasks);
    vec_done(&census->awaits);
    vec_done(&census->names);
    free(census->by_id);
    free(census->cycle_of);
    free(census);
}

uint32_t census_find(const Census *census, TaskId id)
{
    for (size_t low = 0, high = census->tasks.count; low < high;) {
        size_t middle = (low + high) / 2;
        TaskId found = census->tasks.items[census->by_id[middle]].id;
        if (found == id)
            return census->by_id[middle];
        if (found < id)
            low = middle + 1;
        else
            high = middle;
    }
    return NO_INDEX;
}

size_t census_size_bytes(const Census *census)
{
    return sizeof *census + vec_size_bytes(&census->tasks) + vec_size_bytes(&census->awaits) +
           vec_size_bytes(&census->names) +
           census->tasks.count * sizeof *census->by_id * (census->cycle_of ? 2 : 1);
}

const char *name_without_numbers(const char *name, Buffer *out)
{
    out->count = 0;
    for (const char *at = name; *at; at++) {
        if (!isdigit((unsigned char)*at))
            vec_push(out, *at);
        else if (at > name && out->count && strchr("-_#:. ", at[-1]))
            out->count--;
    }
    if (out->count == 0)
        buffer_add_text(out, *name ? "#" : "");
    return buffer_text(out);
}
