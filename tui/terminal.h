/* The terminal: taking it over, reading it, and giving it back on every kind of exit. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum { KEY_ESCAPE = 27 };

typedef enum {
    INPUT_NONE,    /* the deadline passed */
    INPUT_REDRAW,  /* the size changed, or something came that means nothing */
    INPUT_KEY,     /* a byte of UTF-8, or one of curses' KEY_ codes; the wheel is KEY_SR, KEY_SF */
    INPUT_CLICK,   /* the left button */
    INPUT_SUSPEND, /* Ctrl-Z: call terminal_suspend() */
    INPUT_QUIT,    /* a signal, or the terminal is gone */
} InputKind;

typedef struct {
    InputKind kind;
    int key;
    int y, x; /* of a click */
} Input;

typedef struct Terminal Terminal;

/* One at a time. Until it is closed, it handles the signals that end, suspend or resize us. */
Terminal *terminal_open(Error *error);
void terminal_close(Terminal *terminal);

/* The next input. What has already arrived is returned even after the deadline. */
Input terminal_wait(Terminal *terminal, int64_t deadline_ns);

/* Gives the terminal back and stops this process. Returns once it is in the foreground again. */
void terminal_suspend(Terminal *terminal);
