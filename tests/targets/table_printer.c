/* Prints our own tables for one build, as layout_probe.c and opcode_probe.py print the truth.
 * Usage: table_printer layout|opcodes MINOR FREE_THREADED */
#include <stdio.h>
#include <stdlib.h>

#include "cpython/layout_table.h"
#include "cpython/opcodes.h"

static void print_layout(int minor, bool free_threaded)
{
    int build = minor - OLDEST_MINOR + (free_threaded ? PUBLISHING_COUNT : 0);
    int column = minor - PUBLISHING_MINOR;
    for (const LayoutRow *row = LAYOUT_ROWS; row < LAYOUT_ROWS + LAYOUT_ROW_COUNT; row++) {
        printf("%s %d\n", row->name, row->values[build]);
        if (column >= 0 && row->words[column])
            printf("published.%s %d\n", row->name, row->words[column]);
    }
    if (column >= 0)
        printf("published.gc %d\n", LAYOUT_GC_WORDS[column]);
}

static void print_opcodes(int minor)
{
    for (unsigned opcode = 0; opcode <= UINT8_MAX; opcode++)
        if (opcode_name(minor, (uint8_t)opcode))
            printf("%u %s %u\n", opcode, opcode_name(minor, (uint8_t)opcode),
                   opcode_cache_units(minor, (uint8_t)opcode));
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    int minor = (int)strtol(arguments[2], NULL, 10);
    if (strcmp(arguments[1], "layout") == 0)
        print_layout(minor, arguments[3][0] == '1');
    else
        print_opcodes(minor);
    return 0;
}
