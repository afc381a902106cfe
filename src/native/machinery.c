#include "native/machinery.h"

#include <fnmatch.h>
#include <stddef.h>

/* clang-format off */
static const char *const INTERPRETER_MACHINERY[] = {
    /* The eval loop in its three forms, and the helpers of its instructions. */
    "_PyEval_*", "PyEval_Eval*", "_TAIL_CALL_*", "_PyJIT*", "_JIT_*", "_PyTier2*", "py_trampoline_*",
    "_Py_HandlePending", "_Py_*Call*StackRef*", "_PyCall*", "_PyFrame_*", "_PyThreadState_P*Frame",
    "call_function", "do_call_core", "trace_call_function", "function_code_fastcall",
    "_PyForIter_*", "_Py_LoadAttr_*", "_PyStack_*",
    /* Calls. */
    "*[Vv]ector[Cc]all*", "PyObject_Call*", "_PyObject_Call*", "_PyObject_FastCall*",
    "_PyObject_MakeTpCall", "PyCFunction_Call", "cfunction_call*", "object_vacall", "callmethod",
    "type_call", "slot_*", "wrap_*", "wrapper_call", "wrapperdescr_*call", "method_call",
    "call_unbound*", "call_method", "call_attribute", "partial_call", "property_descr_?et",
    /* Generators, and the running of code. */
    "gen_send*", "gen_iternext", "_gen_throw", "gen_throw", "_PyGen_Send", "PyGen_am_send",
    "PyIter_Send", "async_gen_asend_*", "context_run", "builtin_exec*", "builtin_eval*",
    "builtin_next", "run_mod", "run_eval_code_obj", "PyRun_*", "_PyRun_*", "pyrun_*", NULL};

/* These find a type's slot. */
static const char *const OPERATORS[] = {
    "PyNumber_*", "binary_op*", "binary_iop*", "ternary_op", "PyObject_?etItem", "PyIter_Next*",
    "PyObject_RichCompare*", "do_richcompare", NULL};

/* What Python.h, Cython and pybind11 put into every extension. */
static const char *const EXTENSION_MACHINERY[] = {
    "__Pyx_*Call*", "__Pyx_CyFunction_*", "__pyx_FusedFunction_call*", "__Pyx_Coroutine_Send*",
    "__Pyx_Generator_Next", "pybind11::cpp_function::*", "pyo3::impl_::trampoline::*", NULL};
static const char *const INLINED_MACROS[] = {
    "Py_*", "_Py_*", "_PyObject_Vectorcall*", "PyStackRef_*", "*_GET_*", "*_SET_*", "*_GET", NULL};

static const char *const LOOKUPS[] = {
    "PyObject_?etAttr*", "*PyObject_Generic?etAttr*", "PyObject_GetOptionalAttr*", "_PyObject_GetMethod*",
    "_PyObject_LookupAttr", "_Py_slot_tp_*", "builtin_???attr*", "getset_?et", NULL};
static const char *const START_UP[] = {
    "_start", "__libc_start_*", "libc_start_main*", "start_thread", "thread_start", "clone",
    "clone3", "__clone*", NULL};
static const char *const COLLECTOR[] = {"gc_collect*", "_PyGC_Collect*", NULL};
/* clang-format on */

static bool matches(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

NativeRole native_role(const char *name, bool in_interpreter, bool is_inlined)
{
    if (in_interpreter && matches(name, COLLECTOR))
        return ROLE_COLLECTOR;
    if (in_interpreter && matches(name, OPERATORS))
        return is_inlined ? ROLE_MACHINERY : ROLE_OPERATOR;
    if (matches(name, in_interpreter ? INTERPRETER_MACHINERY : EXTENSION_MACHINERY) ||
        (is_inlined && matches(name, INLINED_MACROS)))
        return ROLE_MACHINERY;
    if (in_interpreter && !is_inlined && matches(name, LOOKUPS))
        return ROLE_LOOKUP;
    return matches(name, START_UP) ? ROLE_START_UP : ROLE_WORK;
}

bool native_hides_inlined(const char *symbol)
{
    return matches(symbol, OPERATORS) || (matches(symbol, INTERPRETER_MACHINERY) &&
                                          fnmatch("_Py_HandlePending*", symbol, 0) != 0);
}
