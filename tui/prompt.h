/* One line of typed text. */
#pragma once

#include "tui/pen.h"

enum { PROMPT_BYTES = 4096 }; /* the longest path */

typedef struct {
    const char *label; /* NULL while it is closed */
    char text[PROMPT_BYTES];
} Prompt;

typedef enum { PROMPT_EDITING, PROMPT_ACCEPTED, PROMPT_CANCELLED } PromptResult;

void prompt_open(Prompt *prompt, const char *label, const char *text);

/* Enter and Escape close it. Escape also empties it. */
PromptResult prompt_key(Prompt *prompt, int key);

/* Copies the text without the spaces around it, into PROMPT_BYTES. */
void prompt_answer(const Prompt *prompt, char *answer);

void prompt_draw(const Prompt *prompt, Pen pen);
