/* A program that is not called Python, and runs the script that it is given. */
#include <Python.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    Py_Initialize();
    /* Naming None here makes the linker move that object from the library into this program. */
    PyObject *volatile none = Py_None;
    FILE *script = fopen(argv[1], "r");
    return !none || !script || PyRun_SimpleFileEx(script, argv[1], 1) != 0;
}
