#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cpython/version.h"
#include "session/sources.h"
#include "target/access.h"
#include "target/family.h"
#include "target/process.h"

#define TEXT(literal) cursor_over(literal, sizeof(literal) - 1)

static void a_name_cannot_forge_the_fields_of_stat(void **state)
{
    (void)state;
    ProcStat stat;
    assert_true(
        proc_parse_stat(TEXT("7 (a) Z 1\n) S 5 7 7 0 -1 4194304 0 0 0 0 30 12 0 0 20 0 1 0 900 1 1 "
                             "18446744073709551615 0 0 0 0 0 0 0 0 0 0 0 0 17 1 0\n"),
                        &stat));
    assert_int_equal(stat.state, 'S');
    assert_int_equal(stat.parent, 5);
    assert_int_equal(stat.start_ticks, 900);
    assert_false(stat.is_thread || stat.is_kernel);
    assert_false(proc_parse_stat(TEXT("7 (a) S 5 7"), &stat));
}

static void status_gives_the_innermost_id(void **state)
{
    (void)state;
    ProcStatus status;
    assert_true(proc_parse_status(TEXT("Name:\tTgid: 1\nState:\tS (sleeping)\nTgid:\t40\n"
                                       "Uid:\t7\t8\t9\t9\nNSpid:\t41\t12\t2\nCapEff:\t00080000\n"),
                                  &status));
    assert_int_equal(status.tgid, 40);
    assert_int_equal(status.own_id, 2);
    assert_true(status.in_pid_namespace);
    assert_int_equal(status.effective_uid, 8);
    assert_int_equal(status.capabilities, 1 << 19);
}

static void a_bad_line_of_maps_costs_only_itself(void **state)
{
    (void)state;
    Cursor text = TEXT("nonsense\n1000-2000 r-xp 00003000 fe:01 77     /a b (deleted)\n3000-");
    Mapping mapping;
    assert_true(proc_next_mapping(&text, &mapping));
    assert_int_equal(mapping.end - mapping.start, 0x1000);
    assert_int_equal(mapping.offset, 0x3000);
    assert_int_equal(mapping.inode, 77);
    assert_true(mapping.executable && !mapping.writable);
    assert_int_equal(mapping.path.left, strlen("/a b (deleted)"));
    assert_false(proc_next_mapping(&text, &mapping));
}

static void a_command_is_cut_between_characters(void **state)
{
    (void)state;
    char command[8];
    proc_parse_command(TEXT("a\0b\0\0\0"), command, sizeof command);
    assert_string_equal(command, "a b");
    proc_parse_command(TEXT("abcde\xC3\xA9"), command, sizeof command);
    assert_string_equal(command, "abcde\xC3\xA9");
    proc_parse_command(TEXT("abcdef\xC3\xA9"), command, sizeof command);
    assert_string_equal(command, "abcdef");
}

static void only_text_like_sys_version_is_a_version(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"3.9.18 (main, Jan  1 2024, 00:00:00) \n[GCC 12.2.0]", "3.9.18"},
        {"3.10.0rc2+ | packaged | (main, Jan  1 2024, 00:00:00) [Clang 14]", "3.10.0rc2"},
        {"2.7.15 (default, Jan  1 2024, 00:00:00) [GCC 7]", "2.7.15"},
        {"3.0.11 19 Sep 2023", "0.0.0"},
        {"lib/python3.9.1/x (y) [z]", "0.0.0"},
    };
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        char text[24];
        version_format(version_search(CASES[at][0], strlen(CASES[at][0])), false, text,
                       sizeof text);
        assert_string_equal(text, CASES[at][1]);
    }
}

static void each_denial_has_its_own_remedy(void **state)
{
    (void)state;
    static const struct {
        AccessFacts facts;
        const char *words;
    } CASES[] = {
        {{.same_user = true, .dumpable = true, .yama_scope = 1}, "with tachyon-top run"},
        {{.same_user = true, .dumpable = true, .yama_scope = 2}, "ptrace_scope is 2"},
        {{.we_are_root = true, .we_may_trace = true, .yama_scope = 3}, "ptrace_scope is 3"},
        {{.owner = "web", .yama_scope = 1}, "the user web"},
        {{.we_are_root = true, .yama_scope = 1}, "--cap-add SYS_PTRACE"},
        {{.we_are_root = true, .we_may_trace = true, .yama_scope = 1}, "AppArmor"},
    };
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        Error error;
        access_explain(&CASES[at].facts, &error);
        assert_non_null(strstr(error.text, CASES[at].words));
    }
}

static void a_symbol_is_where_the_linker_put_it(void **state)
{
    (void)state;
    Process self;
    assert_true(process_open(&self, getpid(), NULL));
    assert_int_equal(process_find_symbol(&self, NULL, "optind"), (Address)&optind);
    assert_int_equal(process_find_symbol(&self, NULL, "no_such_symbol"), 0);
    assert_int_equal(process_find_symbol(&self, "no such file", "optind"), 0);
    static const char marker __attribute__((section(".marker"))) = 1;
    assert_int_equal(process_find_section(&self, NULL, ".marker"), (Address)&marker);
    process_close(&self);
}

static pid_t start_child(void)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        raise(SIGSTOP);
        execlp("sleep", "sleep", "60", NULL);
        _exit(1);
    }
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
    return pid;
}

static void end_child(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static void a_process_is_not_current_after_an_exec_or_an_exit(void **state)
{
    (void)state;
    pid_t pid = start_child();
    Process before;
    Process after;
    assert_true(process_open(&before, pid, NULL));
    assert_true(process_is_current(&before));
    kill(pid, SIGCONT);
    for (int tries = 0; tries < 30000 && process_is_current(&before); tries++)
        clock_sleep_for(NS_PER_MS);
    assert_false(process_is_current(&before));
    assert_true(process_open(&after, pid, NULL));
    assert_true(process_is_current(&after));
    end_child(pid);
    assert_false(process_is_current(&after));
    process_close(&before);
    process_close(&after);
}

static bool look_finds(FamilyWatch *watch, pid_t pid)
{
    Relatives seen = family_look(watch);
    bool found = false;
    for (size_t at = 0; at < seen.count; at++)
        found |= seen.items[at].pid == pid;
    vec_done(&seen);
    return found;
}

static void a_look_finds_a_new_child(void **state)
{
    (void)state;
    FamilyWatch watch = {0};
    assert_true(look_finds(&watch, getpid()));
    pid_t pid = start_child();
    assert_true(look_finds(&watch, pid));

    FamilyWatch later = family_watch_after(pid);
    pid_t younger = start_child();
    assert_true(look_finds(&later, younger));
    end_child(younger);
    end_child(pid);
    assert_false(look_finds(&watch, pid));
}

static void source_is_read_up_to_its_limit(void **state)
{
    (void)state;
    char path[] = "/tmp/test-source-XXXXXX";
    int fd = mkstemp(path);
    Sources *sources = sources_new();
    ProcessInfo process = {.started_wall_ns = clock_wall_ns() - 60 * NS_PER_S, .directory = "/tmp"};
    Buffer text = {0};
    bool changed;
    Error error;
    assert_int_equal(ftruncate(fd, SOURCE_LIMIT_BYTES), 0);
    assert_true(sources_read(sources, &process, path + strlen("/tmp/"), &text, &changed, &error));
    assert_int_equal(text.count, SOURCE_LIMIT_BYTES);
    assert_true(changed);
    assert_int_equal(ftruncate(fd, SOURCE_LIMIT_BYTES + 1), 0);
    assert_false(sources_read(sources, &process, path, &text, &changed, &error));
    assert_non_null(strstr(error.text, "too large"));
    assert_false(sources_read(sources, &process, "/dev/zero", &text, &changed, &error));
    assert_non_null(strstr(error.text, "not a regular file"));
    vec_done(&text);
    sources_free(sources);
    close(fd);
    unlink(path);
}

/* Each process is a folder with a root in it, whose one file holds the process's number. */
static void each_root_up_to_the_limit_gives_its_own_source(void **state)
{
    (void)state;
    char folder[] = "/tmp/test-roots-XXXXXX";
    int folder_fd = open(mkdtemp(folder), O_PATH);
    Sources *sources = sources_new();
    for (pid_t pid = 1; pid <= ROOT_LIMIT + 1; pid++) {
        assert_int_equal(mkdirat(folder_fd, "root", 0700), 0);
        int fd = openat(folder_fd, "root/a.py", O_WRONLY | O_CREAT, 0600);
        assert_int_equal(write(fd, &(char){(char)pid}, 1), 1);
        close(fd);
        sources_note_process(sources, &(Process){.pid = pid, .proc_fd = folder_fd});

        Buffer text = {0};
        bool changed;
        Error error;
        if (sources_read(sources, &(ProcessInfo){.pid = pid}, "/a.py", &text, &changed, &error))
            assert_true(pid <= ROOT_LIMIT && text.count == 1 && text.items[0] == pid);
        else
            assert_true(pid > ROOT_LIMIT && strstr(error.text, "out of reach"));
        vec_done(&text);
        unlinkat(folder_fd, "root/a.py", 0);
        unlinkat(folder_fd, "root", AT_REMOVEDIR);
    }
    sources_free(sources);
    close(folder_fd);
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_cannot_forge_the_fields_of_stat),
        cmocka_unit_test(status_gives_the_innermost_id),
        cmocka_unit_test(a_bad_line_of_maps_costs_only_itself),
        cmocka_unit_test(a_command_is_cut_between_characters),
        cmocka_unit_test(only_text_like_sys_version_is_a_version),
        cmocka_unit_test(each_denial_has_its_own_remedy),
        cmocka_unit_test(a_symbol_is_where_the_linker_put_it),
        cmocka_unit_test(a_process_is_not_current_after_an_exec_or_an_exit),
        cmocka_unit_test(a_look_finds_a_new_child),
        cmocka_unit_test(source_is_read_up_to_its_limit),
        cmocka_unit_test(each_root_up_to_the_limit_gives_its_own_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
