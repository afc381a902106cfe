/* A process's sockets, from the tables of its own network namespace. None is opened or copied. */
#pragma once

#include "base/buffer.h"
#include "target/process.h"

enum { SOCKET_NAME_BYTES = 128 };

typedef struct {
    /* Clean text: the peer, as 10.0.0.5:5432 or a path, or the socket's own address if it has no
     * peer. "" if it has neither. */
    char name[SOCKET_NAME_BYTES];
    bool has_peer;
    bool is_datagram, is_connecting;
    bool is_listening;  /* or a datagram socket with no peer */
    bool is_pair;       /* from socketpair() */
    bool is_accepted;   /* the server's end of a connection */
    bool is_unaccepted; /* its peer is in this namespace, and still in the listener's queue */
} Socket;

typedef enum { TABLE_TCP, TABLE_TCP6, TABLE_UDP, TABLE_UDP6, TABLE_UNIX, TABLE_COUNT } SocketTable;

typedef struct {
    uint32_t words[4]; /* as the kernel prints them; an IPv4 address is mapped to IPv6 */
    uint32_t port;
} Endpoint;

typedef struct {
    uint64_t inode;
    uint32_t state;
    Endpoint local, remote;
    uint32_t path; /* of a Unix socket: an offset into `text` */
} SocketRow;

typedef struct {
    VEC(SocketRow) rows;
    Buffer text;
    bool is_read;
} SocketRows;

/* A table takes milliseconds to read, so it is kept until sockets_forget(). Zero one to begin. */
typedef struct {
    SocketRows tables[TABLE_COUNT];
} Sockets;

/* False when the socket is of another family, or not in its table. */
bool sockets_find(Sockets *sockets, const Process *process, int fd, uint64_t inode, Socket *socket);
void sockets_forget(Sockets *sockets);
void sockets_done(Sockets *sockets);

/* Fills `rows` from `text`, which is untrusted. */
void sockets_parse(SocketRows *rows, SocketTable table);
