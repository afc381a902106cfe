/* Limits are read from folders that stand in for the kernel's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "target/cgroup.h"

static int make_folder(void **state)
{
    *state = alloc_string("/tmp/cgroup test.XXXXXX");
    return mkdtemp(*state) ? 0 : -1;
}

static int remove_one(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    return remove(path);
}

static int remove_folder(void **state)
{
    int status = nftw(*state, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return status;
}

static void put(const char *folder, const char *name, const char *text)
{
    char *path = alloc_format("%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    free(path);
}

/* Mounts the group `root` of a hierarchy at the folder. */
static Cgroup find(const char *folder, const char *root, const char *type, const char *groups)
{
    char *mounts = alloc_format("22 1 8:1 / / rw - ext4 /dev/sda rw\n"
                                "30 22 0:26 %s /tmp/cgroup\\040%s rw shared:9 - %s\n",
                                root, strchr(folder, ' ') + 1, type);
    char *memberships = alloc_string(groups);
    Cgroup cgroup = cgroup_find(memberships, mounts);
    free(mounts);
    free(memberships);
    return cgroup;
}

static void the_tightest_ancestor_counts_in_v2(void **state)
{
    put(*state, "pod/cpu.max", "25000 50000\n");
    put(*state, "pod/cpu.stat", "usage_usec 9\nnr_throttled 3\nthrottled_usec 1500\n");
    put(*state, "pod/memory.max", "9000\n");
    put(*state, "pod/app/cpu.max", "max 100000\n");
    put(*state, "pod/app/memory.max", "4000\n");
    put(*state, "pod/app/memory.current", "3000\n");
    put(*state, "pod/app/memory.stat", "anon 2000\ninactive_file 600\nactive_file 300\n");
    Cgroup cgroup = find(*state, "/", "cgroup2 cgroup2 rw", "0::/pod/app\n");
    assert_int_equal(cgroup.cpu.amount, 500);
    assert_int_equal(cgroup_throttled_ns(&cgroup), 1500000);
    assert_int_equal(cgroup.memory.amount, 4000);
    assert_int_equal(cgroup_charged_bytes(&cgroup), 2100);
    cgroup_done(&cgroup);
}

static void a_container_sees_its_own_group_as_the_root_in_v1(void **state)
{
    put(*state, "cpu.cfs_quota_us", "150000\n");
    put(*state, "cpu.cfs_period_us", "100000\n");
    put(*state, "cpu.stat", "nr_periods 4\nthrottled_time 777\n");
    put(*state, "memory.limit_in_bytes", "9223372036854771712\n");
    const char *type = "cgroup cgroup rw,cpu,cpuacct,memory";
    Cgroup cgroup = find(*state, "/docker/a", type, "3:cpu,cpuacct,memory:/docker/a\n0::/\n");
    assert_int_equal(cgroup.cpu.amount, 1500);
    assert_int_equal(cgroup_throttled_ns(&cgroup), 777);
    assert_int_equal(cgroup.memory.amount, 0);
    assert_int_equal(cgroup_charged_bytes(&cgroup), 0);
    cgroup_done(&cgroup);

    /* Neither a neighbour nor another controller has that group's limits. */
    const char *others[] = {"3:cpu:/docker/ab\n", "3:cpu:/docker/a/../b\n", "3:cpuset:/docker/a\n"};
    for (size_t at = 0; at < sizeof others / sizeof *others; at++) {
        cgroup = find(*state, "/docker/a", type, others[at]);
        assert_int_equal(cgroup.cpu.amount, 0);
        cgroup_done(&cgroup);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_tightest_ancestor_counts_in_v2, make_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(a_container_sees_its_own_group_as_the_root_in_v1,
                                        make_folder, remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
