#include "cli/dump/frames.h"

#include <string.h>

#include "base/secrets.h"
#include "base/text.h"
#include "cli/say.h"

enum { SOURCE_INDENT = 2, LOCALS_INDENT = 4, LONGEST_LINE_BYTES = 200, REPEATS_SHOWN = 3 };

static bool read_source(void *session, const ProcessInfo *process, const char *file, Buffer *text,
                        bool *may_differ, Error *why_not)
{
    return session_read_source(session, process, file, text, may_differ, why_not);
}

static const SourceFile *source_of(FramePrinter *printer, const char *path)
{
    bool is_new = map_add(&printer->files, path);
    SourceFile *file = map_find(&printer->files, path);
    Error why_not;
    Export reader = {.read_source = read_source, .read_source_context = printer->session};
    if (is_new &&
        source_text_read(&reader, printer->process, path, &file->text, &file->is_changed, &why_not))
        source_text_split(&file->text, &file->lines);
    return file;
}

static void print_source(FramePrinter *printer, const char *path, int32_t number, int indent)
{
    const SourceFile *file = source_of(printer, path);
    if (number < 1 || (size_t)number > file->lines.count)
        return;
    const char *line = file->lines.items[number - 1];
    line += strspn(line, " \t\f");
    Buffer *shown = &printer->scratch;
    shown->count = 0;
    /* Only a line with a literal in it can hold a secret. */
    if (strpbrk(line, "'\"") && !session_options(printer->session)->unmasked)
        secret_add_masked(shown, line);
    else
        buffer_add_text(shown, line);
    bool is_cut = shown->count > LONGEST_LINE_BYTES;
    if (is_cut)
        for (shown->count = LONGEST_LINE_BYTES; (shown->items[shown->count] & 0xC0) == 0x80;)
            shown->count--;
    fprintf(printer->out, "%*s", indent, "");
    print_text(buffer_text(shown), printer->out);
    fprintf(printer->out, "%s%s\n", is_cut ? "..." : "",
            file->is_changed ? "  (the file has changed since the process began)" : "");
}

static void print_frame(FramePrinter *printer, const Symbols *symbols, FrameId id, int indent)
{
    FILE *out = printer->out;
    const Frame *frame = symbols_frame(symbols, id);
    const Function *function = symbols_function(symbols, frame->function);
    const char *file = symbols_string(symbols, function->file);
    bool is_compiled = function->kind == FRAME_COMPILED;
    fprintf(out, "%*s", indent, "");
    if (function->kind == FRAME_PYTHON || is_compiled) {
        const char *module =
            symbols_string(symbols, symbols_module(symbols, function->module)->path);
        fputs(is_compiled ? "Native \"" : "File \"", out);
        print_text(is_compiled ? text_basename(module) : file, out);
        fputs("\", ", out);
        if (frame->line != NO_LINE) {
            print_text(is_compiled ? text_basename(file) : "", out);
            fprintf(out, "%sline %d, ", is_compiled ? " " : "", frame->line);
        }
        fputs("in ", out);
    }
    print_text(symbols_string(symbols, function->name), out);
    if (frame->opcode)
        fprintf(out, " (%s)", symbols_string(symbols, frame->opcode));
    fputc('\n', out);
    if (function->kind == FRAME_PYTHON)
        print_source(printer, file, frame->line, indent + SOURCE_INDENT);
}

static void print_locals(const StackLocals *stack, const FrameLocals *frame, int indent, FILE *out)
{
    for (uint32_t at = frame->first; at < frame->end; at++) {
        const Local *local = &stack->locals.items[at];
        fprintf(out, "%*s%s%s = %s%s\n", indent, "", local->is_argument ? "(argument) " : "",
                local_name(stack, local), local_text(stack, local),
                local->is_proved ? "" : " " UNPROVED_MARK);
    }
}

void frames_print(FramePrinter *printer, const DumpStack *stack, int indent)
{
    FILE *out = printer->out;
    const DumpFrame *frames = stack->frames.items;
    size_t repeats = 0;
    for (size_t at = 0; at < stack->frames.count; at++) {
        repeats = at && frames[at].id == frames[at - 1].id && !frames[at].locals ? repeats + 1 : 0;
        if (repeats < REPEATS_SHOWN)
            print_frame(printer, stack->symbols, frames[at].id, indent);
        else if (at + 1 == stack->frames.count || frames[at + 1].id != frames[at].id)
            fprintf(out, "%*s[the same frame, %zu more]\n", indent, "",
                    repeats + 1 - REPEATS_SHOWN);
        if (frames[at].locals)
            print_locals(stack->locals, frames[at].locals, indent + LOCALS_INDENT, out);
    }
    if (!stack->frames.count)
        fprintf(out, "%*s(no Python frame)\n", indent, "");
    else if (stack->lacks_locals)
        fprintf(out, "%*s(not all of its locals could be read: it moved on)\n", indent, "");
}

void frame_printer_done(FramePrinter *printer)
{
    for (size_t at = 0; at < printer->files.count; at++) {
        vec_done(&printer->files.items[at].value.text);
        vec_done(&printer->files.items[at].value.lines);
    }
    map_done(&printer->files);
    vec_done(&printer->scratch);
}
