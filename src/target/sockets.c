#include "target/sockets.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/text.h"
#include "target/proc_text.h"
#include "target/unix_peer.h"

enum { UNIX_LISTENS = 0x10000 }; /* in the column "Flags" */

static const struct {
    const char *protocol, *file;
} TABLES[TABLE_COUNT] = {
    {"TCP", "net/tcp"},    {"TCPv6", "net/tcp6"}, {"UDP", "net/udp"},
    {"UDPv6", "net/udp6"}, {"UNIX", "net/unix"},
};

static Endpoint parse_endpoint(const char *text)
{
    Endpoint endpoint = {0};
    size_t digits = strcspn(text, ":");
    if ((digits != 8 && digits != 32) || !text[digits])
        return endpoint;
    for (size_t at = 0; at < digits / 8; at++) {
        char word[9] = "";
        memcpy(word, text + 8 * at, 8);
        endpoint.words[4 - digits / 8 + at] = (uint32_t)strtoul(word, NULL, 16);
    }
    if (digits == 8 && endpoint.words[3])
        endpoint.words[2] = htonl(0xffff);
    endpoint.port = (uint16_t)strtoul(text + digits + 1, NULL, 16);
    return endpoint;
}

void sockets_parse(SocketRows *rows, SocketTable table)
{
    rows->rows.count = 0;
    buffer_text(&rows->text);
    size_t wanted = table == TABLE_UNIX ? 7 : 10;
    char *lines = rows->text.items;
    strsep(&lines, "\n"); /* the heading */
    for (char *line; (line = strsep(&lines, "\n"));) {
        char *words[10];
        if (proc_split_words(&line, words, wanted) < wanted)
            continue;
        SocketRow row = {.inode = strtoull(words[wanted - 1], NULL, 10)};
        if (table == TABLE_UNIX) {
            row.state = strtoul(words[3], NULL, 16) & UNIX_LISTENS ? TCP_LISTEN : TCP_ESTABLISHED;
            row.path = (uint32_t)(line - rows->text.items);
        } else {
            row.state = (uint32_t)strtoul(words[3], NULL, 16);
            row.local = parse_endpoint(words[1]);
            row.remote = parse_endpoint(words[2]);
        }
        vec_push(&rows->rows, row);
    }
}

static const SocketRows *load(Sockets *sockets, const Process *process, SocketTable table)
{
    SocketRows *rows = &sockets->tables[table];
    if (!rows->is_read) {
        proc_read(process->proc_fd, TABLES[table].file, &rows->text);
        sockets_parse(rows, table);
    }
    rows->is_read = true;
    return rows;
}

static const SocketRow *find_row(const SocketRows *rows, uint64_t inode)
{
    for (size_t at = 0; at < rows->rows.count; at++)
        if (rows->rows.items[at].inode == inode)
            return &rows->rows.items[at];
    return NULL;
}

static SocketTable table_of(const Process *process, int fd)
{
    char path[48];
    char protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process->pid, fd);
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    protocol[strcspn(protocol, "-")] = '\0'; /* UNIX-STREAM */
    SocketTable table = 0;
    while (table < TABLE_COUNT && strcmp(protocol, TABLES[table].protocol) != 0)
        table++;
    return table;
}

static void name_endpoint(const Endpoint *endpoint, bool is_six, Socket *socket)
{
    char host[INET6_ADDRSTRLEN] = "";
    const uint32_t *words = endpoint->words;
    is_six = is_six && (words[0] || words[1] || words[2] != htonl(0xffff));
    inet_ntop(is_six ? AF_INET6 : AF_INET, is_six ? words : words + 3, host, sizeof host);
    snprintf(socket->name, sizeof socket->name, is_six ? "[%s]:%u" : "%s:%u", host, endpoint->port);
}

static bool is_same(const Endpoint *left, const Endpoint *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

static void describe_internet(const SocketRows *rows, const SocketRow *row, SocketTable table,
                              Socket *socket)
{
    bool is_tcp = table <= TABLE_TCP6;
    socket->has_peer = row->remote.port != 0;
    socket->is_datagram = !is_tcp;
    socket->is_listening = !socket->has_peer;
    socket->is_connecting = is_tcp && row->state == TCP_SYN_SENT;
    name_endpoint(socket->has_peer ? &row->remote : &row->local,
                  table == TABLE_TCP6 || table == TABLE_UDP6, socket);
    Endpoint anywhere = {.port = row->local.port};
    for (size_t at = 0; is_tcp && socket->has_peer && at < rows->rows.count; at++) {
        const SocketRow *other = &rows->rows.items[at];
        socket->is_accepted |= other->state == TCP_LISTEN && (is_same(&other->local, &row->local) ||
                                                              is_same(&other->local, &anywhere));
        socket->is_unaccepted |= other->state == TCP_ESTABLISHED && !other->inode &&
                                 is_same(&other->local, &row->remote) &&
                                 is_same(&other->remote, &row->local);
    }
}

/* Only the server's end has a path. A client's peer has it too. */
static void describe_unix(const Process *process, const SocketRows *rows, const SocketRow *row,
                          Socket *socket)
{
    const char *path = rows->text.items + row->path;
    socket->is_listening = row->state == TCP_LISTEN;
    socket->is_accepted = *path && !socket->is_listening;
    uint64_t peer = *path ? 0 : unix_peer_of(process, row->inode);
    const SocketRow *other = peer ? find_row(rows, peer) : NULL;
    socket->has_peer = other != NULL;
    if (other)
        path = rows->text.items + other->path;
    Buffer name = {0};
    text_add_clean(&name, path, strlen(path));
    socket->is_pair = other && !*path;
    if (socket->is_pair)
        buffer_format(&name, "unix:[%llu]", (unsigned long long)peer);
    if (name.count < sizeof socket->name)
        memcpy(socket->name, buffer_text(&name), name.count + 1);
    vec_done(&name);
}

bool sockets_find(Sockets *sockets, const Process *process, int fd, uint64_t inode, Socket *socket)
{
    *socket = (Socket){0};
    SocketTable table = table_of(process, fd);
    if (table == TABLE_COUNT)
        return false;
    const SocketRows *rows = load(sockets, process, table);
    const SocketRow *row = find_row(rows, inode);
    if (row && table == TABLE_UNIX)
        describe_unix(process, rows, row, socket);
    else if (row)
        describe_internet(rows, row, table, socket);
    return row != NULL;
}

void sockets_forget(Sockets *sockets)
{
    for (SocketTable table = 0; table < TABLE_COUNT; table++)
        sockets->tables[table].is_read = false;
}

void sockets_done(Sockets *sockets)
{
    for (SocketTable table = 0; table < TABLE_COUNT; table++) {
        vec_done(&sockets->tables[table].rows);
        vec_done(&sockets->tables[table].text);
    }
}
