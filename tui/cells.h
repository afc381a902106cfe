/* The figures and names that several views draw, so that they look the same in all. */
#pragma once

#include "analysis/stack_tree.h"
#include "base/text.h"
#include "model/sample.h"
#include "tui/pen.h"

/* A share is 1 for 100%, and negative when it is unknown. */
Figure figure_share(double share);                         /* 12.3%, or ? */
Figure figure_whole_share(double share);                   /* 12% */
Figure figure_moment(const RunInfo *run, int64_t time_ns); /* 14:05:09, or since the start */
Figure figure_length(int64_t length_ns);                   /* as text_duration(), but 30 s */

/* At the right of the pen's room. Larger shares stand out. */
void cell_share(Pen *pen, double share);
void cell_quiet_share(Pen *pen, double share);
void cell_whole_share(Pen *pen, double share); /* 12%, for a narrow column */
void cell_duration(Pen *pen, int64_t length_ns);
void cell_count(Pen *pen, uint64_t count);
void cell_id(Pen *pen, Style style, uint64_t id);

/* Where a command line does not fit, its words lose their folders, from the first on. */
void cell_command(Pen *pen, Style style, const char *command);

/* Time on a CPU, as a share of one core. */
double cpu_share(const TimeSum *time, int64_t elapsed_ns);

/* For putting busy code first: its CPU share, or 0 where that is too small to outrank waiting. */
double busy_rank(const TimeSum *time, int64_t elapsed_ns);

/* For sorting: the CPU share as a cell shows it, so that other figures order the rows that tie. */
double cpu_sort_key(const TimeSum *time, int64_t elapsed_ns);

enum { STATE_PHRASE_COUNT = 6 };

/* What a thread in that state does. */
extern const struct StatePhrase {
    States state;
    const char *words;
} STATE_PHRASES[STATE_PHRASE_COUNT];

void cell_bar(Pen *pen, Style style, double share); /* across the pen's room */
const char *bar_of_height(double share);            /* one cell */

/* The user's own code stands out. */
void cell_function(Pen *pen, const Symbols *symbols, FunctionId function);

/* file.py:12. Without a line, the function's first. */
void cell_place(Pen *pen, const Symbols *symbols, FunctionId function, int32_t line);

/* Both. The name gives way to the place. */
void cell_call(Pen *pen, const Symbols *symbols, FunctionId function, int32_t line);
void cell_frame(Pen *pen, const Symbols *symbols, FrameId frame);

/* What it is for, such as "recv from 10.0.0.5:5432"; nothing for wait 0. */
void cell_wait(Pen *pen, const Symbols *symbols, WaitId wait, bool is_stuck);

/* A rule across the pen's room, with a title in it. */
void draw_rule(Pen pen, const char *title);

/* Under a rule, innermost first. Where it does not fit, the line to blame still shows. */
void draw_stack(Area area, const char *title, const Symbols *symbols, StackId stack);

/* The rows to leave for draw_stack() beneath a table of `row_count` rows. */
int stack_pane_height(Area area, size_t row_count);
