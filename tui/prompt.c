#include "tui/prompt.h"

#include <string.h>

#include "tui/terminal.h"

enum { ERASE_LINE = 'U' & 0x1F };

void prompt_open(Prompt *prompt, const char *label, const char *text)
{
    prompt->label = label;
    snprintf(prompt->text, sizeof prompt->text, "%s", text);
}

PromptResult prompt_key(Prompt *prompt, int key)
{
    size_t length = strlen(prompt->text);
    if (key == KEY_BACKSPACE) {
        while (length > 0 && (prompt->text[--length] & 0xC0) == 0x80)
            continue;
    } else if (key == ERASE_LINE || key == KEY_ESCAPE) {
        length = 0;
    } else if (key >= ' ' && key <= 0xFF && length + 1 < sizeof prompt->text) {
        prompt->text[length++] = (char)key;
    }
    prompt->text[length] = '\0';
    if (key != KEY_ENTER && key != KEY_ESCAPE)
        return PROMPT_EDITING;
    prompt->label = NULL;
    return key == KEY_ENTER ? PROMPT_ACCEPTED : PROMPT_CANCELLED;
}

void prompt_answer(const Prompt *prompt, char *answer)
{
    const char *text = prompt->text + strspn(prompt->text, " ");
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    memcpy(answer, text, length);
    answer[length] = '\0';
}

void prompt_draw(const Prompt *prompt, Pen pen)
{
    pen_format(&pen, STYLE_LABEL, "%s: ", prompt->label);
    pen.end--;
    pen_tail(&pen, STYLE_STRONG, prompt->text);
    pen.end++;
    pen_text(&pen, STYLE_SELECTED, " ");
}
