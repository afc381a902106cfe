#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <sys/mman.h>
#include <unistd.h>

#include "export/format.h"
#include "record/recording.h"
#include "tests/unit/random_run.h"

static bool read_no_source(void *context, const ProcessInfo *process, const char *file,
                           Buffer *text, Error *why_not)
{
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

static Source *recording_of(const RandomRun *run, Symbols *symbols)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    Recorder *recorder = recorder_start(fd, "test", &run->info, run->symbols, true, NULL);
    for (size_t at = 0; at < run->segments.count; at++)
        recorder_add(recorder, run->segments.items[at]);
    assert_true(recorder_finish(recorder, NULL));
    return recording_open_fd(fd, "test", symbols, NULL, NULL);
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
        Symbols *symbols = symbols_new(4 << 20);
        Source *direct = source_of(&run);
        Source *replayed = recording_of(&run, symbols);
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
        symbols_free(symbols);
        random_run_done(&run);
    }
    baseline->free(baseline);
    random_run_done(&other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_converted_recording_equals_a_direct_export),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
