#include "target/proc_text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/secrets.h"
#include "base/text.h"

enum { READ_BYTES = 4096, KERNEL_THREAD_FLAG = 0x200000 };

/* The fields of stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_START_TIME = 22,
    STAT_EXIT_SIGNAL = 38,
};

bool proc_check(Error *error)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return true;
    return error_set(error, "/proc is not mounted, or is that of another PID namespace: mount it "
                            "with mount -t proc proc /proc, or give nsenter both -p and -m");
}

bool proc_read(int folder_fd, const char *name, Buffer *text)
{
    text->count = 0;
    int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t got;
    do {
        vec_reserve(text, text->count + READ_BYTES);
        got = read(fd, text->items + text->count, text->capacity - text->count);
        text->count += got > 0 ? (size_t)got : 0;
    } while (got > 0);
    int cause = errno;
    close(fd);
    errno = cause;
    return got == 0;
}

bool proc_read_of(pid_t pid, const char *name, Buffer *text)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return proc_read(AT_FDCWD, path, text);
}

uint64_t proc_number_after(Buffer *text, const char *label)
{
    const char *found = strstr(buffer_text(text), label);
    long long number = found ? strtoll(found + strlen(label), NULL, 10) : 0;
    return number > 0 ? (uint64_t)number : 0;
}

size_t proc_split_words(char **line, char **words, size_t limit)
{
    size_t count = 0;
    while (count < limit && *(*line += strspn(*line, " "))) {
        words[count++] = *line;
        *line += strcspn(*line, " ");
        if (**line)
            *(*line)++ = '\0';
    }
    return count;
}

/* Takes the text before the separator, and the separator. */
static Cursor take_until(Cursor *text, char separator)
{
    const uint8_t *found = text->left ? memchr(text->at, separator, text->left) : NULL;
    Cursor piece = cursor_over(text->at, found ? (size_t)(found - text->at) : text->left);
    if (text->left)
        cursor_bytes(text, piece.left + (found != NULL));
    return piece;
}

static bool take_prefix(Cursor *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text->left >= length && memcmp(text->at, prefix, length) == 0 &&
           cursor_bytes(text, length);
}

static void skip_blanks(Cursor *text)
{
    while (text->left && (*text->at == ' ' || *text->at == '\t'))
        cursor_u8(text);
}

static unsigned digit_value(uint8_t character)
{
    if (character >= '0' && character <= '9')
        return character - (unsigned)'0';
    return character >= 'a' && character <= 'f' ? character - (unsigned)'a' + 10 : 16;
}

static uint64_t take_number(Cursor *text, unsigned base)
{
    skip_blanks(text);
    if (!text->left || digit_value(*text->at) >= base)
        cursor_fail(text);
    uint64_t value = 0;
    while (!text->failed && text->left && digit_value(*text->at) < base)
        value = value * base + digit_value(cursor_u8(text));
    return value;
}

static pid_t as_pid(uint64_t number)
{
    return number <= INT32_MAX ? (pid_t)number : 0;
}

/* Keeps any count of ticks small enough to be turned into nanoseconds. */
static int64_t as_ticks(uint64_t number)
{
    return (int64_t)MIN(number, UINT64_C(1) << 39);
}

bool proc_parse_stat(Cursor text, ProcStat *stat)
{
    /* The name before it may hold anything, parentheses included. */
    const uint8_t *name_end = text.left ? memrchr(text.at, ')', text.left) : NULL;
    if (!name_end)
        return false;
    cursor_bytes(&text, (size_t)(name_end - text.at) + 2);
    *stat = (ProcStat){.state = (char)cursor_u8(&text)};
    uint64_t fields[STAT_EXIT_SIGNAL + 1] = {0};
    for (int field = STAT_PARENT; field <= STAT_EXIT_SIGNAL; field++) {
        skip_blanks(&text);
        bool negative = take_prefix(&text, "-");
        fields[field] = take_number(&text, 10);
        stat->is_thread = negative; /* the last one counts: threads have no exit signal */
    }
    stat->parent = as_pid(fields[STAT_PARENT]);
    stat->is_kernel = fields[STAT_FLAGS] & KERNEL_THREAD_FLAG;
    stat->page_faults = fields[STAT_MINOR_FAULTS] + fields[STAT_MAJOR_FAULTS];
    stat->start_ticks = as_ticks(fields[STAT_START_TIME]);
    return !text.failed;
}

bool proc_stat_of(pid_t pid, ProcStat *stat)
{
    Buffer text = {0};
    bool parsed = proc_read_of(pid, "stat", &text) &&
                  proc_parse_stat(cursor_over(text.items, text.count), stat);
    vec_done(&text);
    return parsed;
}

int64_t proc_age_ns(const ProcStat *stat)
{
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    int64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    return up.tv_sec * NS_PER_S + up.tv_nsec - stat->start_ticks * tick_ns;
}

static void parse_namespace_ids(Cursor line, ProcStatus *status)
{
    for (int level = 0;; level++) {
        pid_t id = as_pid(take_number(&line, 10));
        if (line.failed)
            return;
        status->own_id = id;
        status->in_pid_namespace = level > 0;
    }
}

bool proc_parse_status(Cursor text, ProcStatus *status)
{
    *status = (ProcStatus){0};
    while (text.left) {
        Cursor line = take_until(&text, '\n');
        if (take_prefix(&line, "State:\t")) {
            status->state = (char)cursor_u8(&line);
        } else if (take_prefix(&line, "Tgid:")) {
            status->tgid = as_pid(take_number(&line, 10));
        } else if (take_prefix(&line, "PPid:")) {
            status->parent = as_pid(take_number(&line, 10));
        } else if (take_prefix(&line, "Uid:")) {
            status->uid = (uid_t)take_number(&line, 10);
            status->effective_uid = (uid_t)take_number(&line, 10);
        } else if (take_prefix(&line, "NSpid:")) {
            parse_namespace_ids(line, status);
        } else if (take_prefix(&line, "Threads:")) {
            status->thread_count = (uint32_t)take_number(&line, 10);
        } else if (take_prefix(&line, "CapEff:")) {
            status->capabilities = take_number(&line, 16);
        }
    }
    return status->tgid > 0;
}

static bool parse_mapping(Cursor line, Mapping *mapping)
{
    mapping->start = take_number(&line, 16);
    cursor_u8(&line);
    mapping->end = take_number(&line, 16);
    const char *permissions = cursor_bytes(&line, strlen(" rwxp"));
    mapping->offset = take_number(&line, 16);
    mapping->device = take_number(&line, 16) << 32;
    cursor_u8(&line);
    mapping->device |= take_number(&line, 16);
    mapping->inode = take_number(&line, 10);
    if (line.failed || mapping->end <= mapping->start)
        return false;
    mapping->writable = permissions[2] == 'w';
    mapping->executable = permissions[3] == 'x';
    mapping->shared = permissions[4] == 's';
    skip_blanks(&line);
    mapping->path = line;
    return true;
}

bool proc_next_mapping(Cursor *text, Mapping *mapping)
{
    while (text->left)
        if (parse_mapping(take_until(text, '\n'), mapping))
            return true;
    return false;
}

pid_t proc_parse_last_pid(Cursor text)
{
    for (int field = 0; field < 4; field++)
        take_until(&text, ' ');
    return as_pid(take_number(&text, 10));
}

void proc_parse_command(Cursor text, char *command, size_t size_bytes)
{
    Buffer masked = {0};
    Buffer arguments[2] = {0}; /* this one and the one before, by turns */
    for (size_t at = 0; text.left && masked.count < size_bytes; at ^= 1) {
        Cursor argument = take_until(&text, '\0');
        arguments[at].count = 0;
        text_add_clean(&arguments[at], (const char *)argument.at, argument.left);
        secret_add_masked_argument(&masked, buffer_text(&arguments[at ^ 1]),
                                   buffer_text(&arguments[at]));
        buffer_add_text(&masked, " ");
    }
    /* A program that sets its title pads it with NULs or spaces. */
    while (masked.count && *vec_last(&masked) == ' ')
        masked.count--;
    text_copy_clean(command, size_bytes, buffer_text(&masked));
    vec_done(&arguments[0]);
    vec_done(&arguments[1]);
    vec_done(&masked);
}
