#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <dirent.h>
#include <ftw.h>
#include <sys/mman.h>
#include <unistd.h>

#include "export/output.h"
#include "record/file.h"
#include "record/recording.h"
#include "tests/unit/random_run.h"

static bool read_no_source(void *context, const ProcessInfo *process, const char *file,
                           Buffer *text, bool *may_differ, Error *why_not)
{
    *may_differ = false;
    (void)context, (void)process, (void)file, (void)text;
    return error_set(why_not, "it is missing");
}

static Source *source_of(const RandomRun *run)
{
    Snapshot snapshot = {.run = run->info, .symbols = run->symbols};
    snapshot.segments.items = run->segments.items;
    snapshot.segments.count = run->segments.count;
    return snapshot_source(&snapshot);
}

static Source *recording_of(const RandomRun *run)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    Recorder *recorder = recorder_start(fd, "test", &run->info, true, NULL);
    for (size_t at = 0; at < run->segments.count; at++)
        recorder_add(recorder, run->segments.items[at]);
    assert_true(recorder_finish(recorder, NULL));
    return recording_open_fd(fd, "test", NULL, NULL);
}

static Buffer exported(const Format *format, Source *source, Source *baseline, LensOptions lens)
{
    source->rewind(source);
    baseline->rewind(baseline);
    Export export = {
        .source = source, .baseline = baseline, .lens = lens, .read_source = read_no_source};
    Buffer bytes = {0};
    FILE *out = open_memstream(&bytes.items, &bytes.count);
    assert_true(format->write(&export, out, NULL));
    fclose(out);
    return bytes;
}

static void a_converted_recording_equals_a_direct_export(void **state)
{
    (void)state;
    RandomRun other = random_run(99, 3, 5);
    Source *baseline = source_of(&other);
    for (unsigned seed = 0; seed < 3 * MODE_COUNT; seed++) {
        LensOptions lens = {.mode = seed % MODE_COUNT, .async = seed % 3, .own_symbols = true};
        RandomRun run = random_run((uint64_t)seed << 32, 8, 12);
        Source *direct = source_of(&run);
        Source *replayed = recording_of(&run);
        for (size_t at = 0; at < FORMAT_COUNT; at++) {
            if (!FORMATS[at]->write)
                continue;
            Buffer expected = exported(FORMATS[at], direct, baseline, lens);
            Buffer found = exported(FORMATS[at], replayed, baseline, lens);
            if (!found.count || found.count != expected.count ||
                memcmp(found.items, expected.items, found.count) != 0)
                fail_msg("--%s differs with seed %u", FORMATS[at]->name, seed);
            vec_done(&expected);
            vec_done(&found);
        }
        direct->free(direct);
        replayed->free(replayed);
        random_run_done(&run);
    }
    baseline->free(baseline);
    random_run_done(&other);
}

static void a_recording_of_a_window_holds_just_that_window(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 20; seed++) {
        RandomRun run = random_run(seed, 9, 12);
        const Segment *middle = run.segments.items[4];
        LensOptions window = {
            .own_symbols = true,
            .from_ns = seed % 3 ? (middle->start_ns + middle->end_ns) / 2 : 0,
            .to_ns = seed % 3 == 1 ? 0 : middle->end_ns - (middle->end_ns - middle->start_ns) / 4};
        if (seed % 4 == 0 && middle->threads.count)
            window.tid = middle->threads.items[0].tid;
        Source *direct = source_of(&run);
        Buffer bytes = exported(&FORMAT_BINARY, direct, direct, window);
        int fd = memfd_create("recording", MFD_CLOEXEC);
        assert_true(file_write(fd, 0, bytes.items, bytes.count));
        Source *replayed = recording_open_fd(fd, "test", NULL, NULL);

        Buffer expected = exported(&FORMAT_COLLAPSED, direct, direct, window);
        Buffer found =
            exported(&FORMAT_COLLAPSED, replayed, direct, (LensOptions){.own_symbols = true});
        assert_string_equal(found.items, expected.items);
        assert_string_equal(replayed->damage.text, "");
        vec_done(&bytes);
        vec_done(&expected);
        vec_done(&found);
        direct->free(direct);
        replayed->free(replayed);
        random_run_done(&run);
    }
}

typedef struct {
    Source source;
    Source *inner;
    const char *folder;
} Watcher;

static Segment *next_with_an_empty_folder(Source *source)
{
    Watcher *watcher = (Watcher *)source;
    DIR *folder = opendir(watcher->folder);
    assert_non_null(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    assert_int_equal(count, 2); /* . and .. */
    return watcher->inner->next(watcher->inner);
}

static void rewind_watched(Source *source)
{
    Source *inner = ((Watcher *)source)->inner;
    inner->rewind(inner);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* So Ctrl-C in a long conversion leaves nothing. */
static void no_draft_shows_while_the_source_is_read(void **state)
{
    (void)state;
    RandomRun run = random_run(7, 4, 5);
    for (size_t at = 0; at < FORMAT_COUNT; at++) {
        char folder[] = "/dev/shm/tachyon-top-test-XXXXXX";
        assert_non_null(mkdtemp(folder));
        Watcher watcher = {.source = {.run = run.info,
                                      .symbols = run.symbols,
                                      .next = next_with_an_empty_folder,
                                      .rewind = rewind_watched},
                           .inner = source_of(&run),
                           .folder = folder};
        Export export = {
            .source = &watcher.source, .baseline = &watcher.source, .lens.own_symbols = true};
        char *path = alloc_format("%s/out", folder);
        Output *output = output_open(FORMATS[at], path, 1, NULL);
        assert_true(export_run(output, &export, NULL));
        assert_int_equal(access(path, R_OK), 0);
        output_close(output);
        free(path);
        watcher.inner->free(watcher.inner);
        assert_int_equal(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
    }
    random_run_done(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_converted_recording_equals_a_direct_export),
        cmocka_unit_test(a_recording_of_a_window_holds_just_that_window),
        cmocka_unit_test(no_draft_shows_while_the_source_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
