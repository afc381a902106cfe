/* Prints what one interpreter's own headers say about each member of Layout, as "member value".
 * A member that the version lacks is left out. "published.member" is its word in _Py_DebugOffsets.
 */
#define Py_BUILD_CORE 1 /* NOLINT(readability-identifier-naming): CPython's */
#include <Python.h>

#include <frameobject.h>
#include <stddef.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

#define SINCE(minor) (PY_MINOR_VERSION >= (minor))

#if SINCE(11)
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_moduleobject.h>
#include <internal/pycore_object.h>
#endif
#if SINCE(14)
#include <internal/pycore_interpframe_structs.h>
#endif

#define VALUE(member, value) printf("%s %ld\n", #member, (long)(value))
#define FIELD(member, type, field) VALUE(member, offsetof(type, field))
#define PUBLISHED(member, field) VALUE(published.member, offsetof(_Py_DebugOffsets, field) / 8)

static void print_runtime(void)
{
    FIELD(runtime.interpreters, _PyRuntimeState, interpreters.head);
    FIELD(runtime.main_thread, _PyRuntimeState, main_thread);
    FIELD(interpreter.next, PyInterpreterState, next);
    FIELD(interpreter.id, PyInterpreterState, id);
    FIELD(interpreter.gc_collecting, PyInterpreterState, gc.collecting);
#if SINCE(11)
    FIELD(interpreter.threads, PyInterpreterState, threads.head);
#else
    FIELD(interpreter.threads, PyInterpreterState, tstate_head);
#endif
#if SINCE(12)
    FIELD(interpreter.gil, PyInterpreterState, ceval.gil);
    FIELD(interpreter.modules, PyInterpreterState, imports.modules);
#else
    FIELD(runtime.gil, _PyRuntimeState, ceval.gil);
    FIELD(interpreter.modules, PyInterpreterState, modules);
#endif
#if SINCE(14)
    FIELD(interpreter.code_generation, PyInterpreterState, _code_object_generation);
    FIELD(interpreter.tasks, PyInterpreterState, asyncio_tasks_head);
#endif
#if SINCE(15)
    FIELD(interpreter.gc_frame, PyInterpreterState, gc.frame);
#endif
#ifdef Py_GIL_DISABLED
    FIELD(gil.enabled, struct _gil_runtime_state, enabled);
#endif
    FIELD(gil.last_holder, struct _gil_runtime_state, last_holder);
    FIELD(gil.locked, struct _gil_runtime_state, locked);
    FIELD(gil.switch_number, struct _gil_runtime_state, switch_number);
    FIELD(gil.cond, struct _gil_runtime_state, cond);
    VALUE(gil.cond_bytes, sizeof(PyCOND_T));
}

static void print_thread(void)
{
    FIELD(thread.next, PyThreadState, next);
    FIELD(thread.interpreter, PyThreadState, interp);
    FIELD(thread.unique_id, PyThreadState, id);
    FIELD(thread.pthread_id, PyThreadState, thread_id);
    FIELD(thread.context_version, PyThreadState, context_ver);
#if SINCE(14)
    FIELD(thread.executor, PyThreadState, current_executor);
#endif
    FIELD(thread.exc_info, PyThreadState, exc_info);
    FIELD(exc_info.value, _PyErr_StackItem, exc_value);
    FIELD(exc_info.previous, _PyErr_StackItem, previous_item);
#if SINCE(11)
    FIELD(thread.native_id, PyThreadState, native_thread_id);
    FIELD(thread.chunk, PyThreadState, datastack_chunk);
    FIELD(thread.chunk_top, PyThreadState, datastack_top);
#endif
#if SINCE(12)
    FIELD(thread.raised, PyThreadState, current_exception);
#else
    FIELD(thread.raised, PyThreadState, curexc_value);
#endif
#if SINCE(13)
    FIELD(thread.frame, PyThreadState, current_frame);
    FIELD(thread.state, PyThreadState, state);
#elif SINCE(11)
    FIELD(thread.cframe, PyThreadState, cframe);
    FIELD(thread.cframe_frame, _PyCFrame, current_frame);
#else
    FIELD(thread.frame, PyThreadState, frame);
#endif
#if SINCE(13)
    FIELD(thread.running_loop, _PyThreadStateImpl, asyncio_running_loop);
#else
    FIELD(thread.dict, PyThreadState, dict);
#endif
#if SINCE(14)
    FIELD(thread.running_task, _PyThreadStateImpl, asyncio_running_task);
    FIELD(thread.tasks, _PyThreadStateImpl, asyncio_tasks_head);
#endif
#if SINCE(15)
    FIELD(thread.base_frame, PyThreadState, base_frame);
    FIELD(thread.gil_requested, PyThreadState, gil_requested);
#endif
}

static void print_frame(void)
{
#if SINCE(11)
    FIELD(frame.previous, _PyInterpreterFrame, previous);
    FIELD(frame.owner, _PyInterpreterFrame, owner);
    FIELD(frame.locals, _PyInterpreterFrame, localsplus);
#else
    FIELD(frame.previous, PyFrameObject, f_back);
    FIELD(frame.code, PyFrameObject, f_code);
    FIELD(frame.instruction, PyFrameObject, f_lasti);
    FIELD(frame.generator, PyFrameObject, f_gen);
    FIELD(frame.value_stack, PyFrameObject, f_valuestack);
    FIELD(frame.locals, PyFrameObject, f_localsplus);
#endif
#if SINCE(13)
    FIELD(frame.code, _PyInterpreterFrame, f_executable);
    FIELD(frame.instruction, _PyInterpreterFrame, instr_ptr);
#elif SINCE(11)
    FIELD(frame.code, _PyInterpreterFrame, f_code);
    FIELD(frame.instruction, _PyInterpreterFrame, prev_instr);
#endif
    VALUE(frame.stack_top_is_pointer, PY_MINOR_VERSION == 9 || SINCE(14));
#if SINCE(14)
    FIELD(frame.stack_top, _PyInterpreterFrame, stackpointer);
#elif SINCE(11)
    FIELD(frame.stack_top, _PyInterpreterFrame, stacktop);
#elif SINCE(10)
    FIELD(frame.stack_top, PyFrameObject, f_stackdepth);
    FIELD(frame.state, PyFrameObject, f_state);
#else
    FIELD(frame.stack_top, PyFrameObject, f_stacktop);
    FIELD(frame.state, PyFrameObject, f_executing);
#endif
#if PY_MINOR_VERSION == 11
    FIELD(frame.is_entry, _PyInterpreterFrame, is_entry);
#endif
#if SINCE(14) && defined(Py_GIL_DISABLED)
    FIELD(frame.tlbc_index, _PyInterpreterFrame, tlbc_index);
#endif
}

static void print_code(void)
{
    FIELD(code.filename, PyCodeObject, co_filename);
    FIELD(code.first_line, PyCodeObject, co_firstlineno);
    FIELD(code.flags, PyCodeObject, co_flags);
    FIELD(code.stack_size, PyCodeObject, co_stacksize);
#if SINCE(10)
    FIELD(code.line_table, PyCodeObject, co_linetable);
#else
    FIELD(code.line_table, PyCodeObject, co_lnotab);
#endif
#if SINCE(11)
    FIELD(code.name, PyCodeObject, co_qualname);
    FIELD(code.local_names, PyCodeObject, co_localsplusnames);
    FIELD(code.local_count, PyCodeObject, co_nlocalsplus);
    FIELD(code.first_traceable, PyCodeObject, _co_firsttraceable);
    FIELD(code.unit_count, PyVarObject, ob_size);
    FIELD(code.bytecode, PyCodeObject, co_code_adaptive);
    FIELD(generator.frame, PyGenObject, gi_iframe);
    FIELD(generator.state, PyGenObject, gi_frame_state);
    VALUE(generator.created, FRAME_CREATED);
    VALUE(generator.running, FRAME_EXECUTING);
#else
    FIELD(code.name, PyCodeObject, co_name);
    FIELD(code.local_names, PyCodeObject, co_varnames);
    FIELD(code.bytecode_object, PyCodeObject, co_code);
    FIELD(generator.frame, PyGenObject, gi_frame);
#endif
#if PY_MINOR_VERSION == 10
    VALUE(generator.created, FRAME_CREATED);
    VALUE(generator.running, FRAME_EXECUTING);
#endif
#if SINCE(12)
    FIELD(code.version, PyCodeObject, co_version);
    FIELD(code.monitoring, PyCodeObject, _co_monitoring);
    FIELD(monitoring.lines, _PyCoMonitoringData, lines);
    FIELD(monitoring.opcodes, _PyCoMonitoringData, per_instruction_opcodes);
#endif
#if SINCE(13)
    VALUE(generator.yielded, FRAME_SUSPENDED);
    FIELD(code.executors, PyCodeObject, co_executors);
#endif
#if SINCE(14) && defined(Py_GIL_DISABLED)
    FIELD(code.tlbc, PyCodeObject, co_tlbc);
#endif
}

/* The lowest bit that is set in a string's state. */
static int state_bit(const PyASCIIObject *string)
{
    unsigned bits;
    memcpy(&bits, &string->state, sizeof bits);
    return __builtin_ctz(bits);
}

static void print_objects(void)
{
    FIELD(object.type, PyObject, ob_type);
    VALUE(object.body, sizeof(PyObject));
    FIELD(type.name, PyTypeObject, tp_name);
    FIELD(type.basic_size, PyTypeObject, tp_basicsize);
    FIELD(type.item_size, PyTypeObject, tp_itemsize);
    FIELD(type.weak_list, PyTypeObject, tp_weaklistoffset);
    FIELD(type.dict, PyTypeObject, tp_dict);
    FIELD(type.flags, PyTypeObject, tp_flags);
    FIELD(type.members, PyTypeObject, tp_members);
    FIELD(type.base, PyTypeObject, tp_base);
    FIELD(type.dict_offset, PyTypeObject, tp_dictoffset);
    FIELD(type.cached_keys, PyHeapTypeObject, ht_cached_keys);
    FIELD(string.length, PyASCIIObject, length);
    FIELD(string.state, PyASCIIObject, state);
    VALUE(string.ascii_data, sizeof(PyASCIIObject));
    VALUE(string.compact_data, sizeof(PyCompactUnicodeObject));
    VALUE(string.kind_bit, state_bit(&(PyASCIIObject){.state.kind = 1}));
    VALUE(string.compact_bit, state_bit(&(PyASCIIObject){.state.compact = 1}));
    VALUE(string.ascii_bit, state_bit(&(PyASCIIObject){.state.ascii = 1}));
    FIELD(sequence.size, PyVarObject, ob_size);
    FIELD(sequence.bytes, PyBytesObject, ob_sval);
    FIELD(sequence.tuple, PyTupleObject, ob_item);
    FIELD(sequence.list, PyListObject, ob_item);
    FIELD(set.used, PySetObject, used);
    FIELD(set.mask, PySetObject, mask);
    FIELD(set.table, PySetObject, table);
    FIELD(dict.keys, PyDictObject, ma_keys);
    FIELD(dict.values, PyDictObject, ma_values);
    FIELD(callable.code, PyFunctionObject, func_code);
    FIELD(callable.closure, PyFunctionObject, func_closure);
    FIELD(callable.builtin_self, PyCFunctionObject, m_self);
    FIELD(callable.method_self, PyMethodObject, im_self);
#if SINCE(12)
    VALUE(sequence.int_size_shift, _PyLong_NON_SIZE_BITS);
#else
    VALUE(sequence.int_size_shift, 0);
#endif
#if SINCE(11)
    FIELD(dict.log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
    FIELD(dict.kind, PyDictKeysObject, dk_kind);
    FIELD(dict.entry_count, PyDictKeysObject, dk_nentries);
    FIELD(dict.indices, PyDictKeysObject, dk_indices);
    FIELD(dict.first_value, PyDictValues, values);
#endif
#if SINCE(13)
    FIELD(dict.values_valid, PyDictValues, valid);
    VALUE(object.managed_dict, -(long)MANAGED_DICT_OFFSET);
#endif
}

static void print_variables(void)
{
    FIELD(code.argument_count, PyCodeObject, co_argcount);
    FIELD(code.keyword_count, PyCodeObject, co_kwonlyargcount);
    FIELD(code.names, PyCodeObject, co_names);
    FIELD(dict.used, PyDictObject, ma_used);
    FIELD(sequence.bytearray, PyByteArrayObject, ob_start);
    FIELD(object.exception_arguments, PyBaseExceptionObject, args);
#if SINCE(11)
    FIELD(code.local_kinds, PyCodeObject, co_localspluskinds);
    FIELD(code.exception_table, PyCodeObject, co_exceptiontable);
    FIELD(frame.globals, _PyInterpreterFrame, f_globals);
#else
    FIELD(code.cell_names, PyCodeObject, co_cellvars);
    FIELD(code.free_names, PyCodeObject, co_freevars);
    FIELD(frame.globals, PyFrameObject, f_globals);
#endif
}

#if SINCE(13)
static void print_published(void)
{
    PUBLISHED(runtime.interpreters, runtime_state.interpreters_head);
    PUBLISHED(interpreter.id, interpreter_state.id);
    PUBLISHED(interpreter.next, interpreter_state.next);
    PUBLISHED(interpreter.threads, interpreter_state.threads_head);
    PUBLISHED(interpreter.modules, interpreter_state.imports_modules);
    PUBLISHED(interpreter.gil, interpreter_state.ceval_gil);
    PUBLISHED(interpreter.gc_collecting, gc.collecting);
    PUBLISHED(gc, interpreter_state.gc);
    PUBLISHED(thread.next, thread_state.next);
    PUBLISHED(thread.interpreter, thread_state.interp);
    PUBLISHED(thread.frame, thread_state.current_frame);
    PUBLISHED(thread.pthread_id, thread_state.thread_id);
    PUBLISHED(thread.native_id, thread_state.native_thread_id);
    PUBLISHED(thread.chunk, thread_state.datastack_chunk);
    PUBLISHED(frame.previous, interpreter_frame.previous);
    PUBLISHED(frame.code, interpreter_frame.executable);
    PUBLISHED(frame.instruction, interpreter_frame.instr_ptr);
    PUBLISHED(frame.locals, interpreter_frame.localsplus);
    PUBLISHED(frame.owner, interpreter_frame.owner);
    PUBLISHED(code.local_names, code_object.localsplusnames);
    PUBLISHED(code.filename, code_object.filename);
    PUBLISHED(code.name, code_object.qualname);
    PUBLISHED(code.line_table, code_object.linetable);
    PUBLISHED(code.first_line, code_object.firstlineno);
    PUBLISHED(code.bytecode, code_object.co_code_adaptive);
    PUBLISHED(object.type, pyobject.ob_type);
    PUBLISHED(type.name, type_object.tp_name);
    PUBLISHED(type.flags, type_object.tp_flags);
    PUBLISHED(sequence.tuple, tuple_object.ob_item);
    PUBLISHED(sequence.list, list_object.ob_item);
    PUBLISHED(sequence.bytes, bytes_object.ob_sval);
    PUBLISHED(dict.keys, dict_object.ma_keys);
    PUBLISHED(dict.values, dict_object.ma_values);
    PUBLISHED(string.state, unicode_object.state);
    PUBLISHED(string.length, unicode_object.length);
    PUBLISHED(string.ascii_data, unicode_object.asciiobject_size);
#if PY_MINOR_VERSION == 13
    PUBLISHED(thread.running_loop, thread_state.size);
#endif
#if SINCE(14)
    PUBLISHED(interpreter.code_generation, interpreter_state.code_object_generation);
    PUBLISHED(frame.stack_top, interpreter_frame.stackpointer);
    PUBLISHED(frame.tlbc_index, interpreter_frame.tlbc_index);
    PUBLISHED(code.tlbc, code_object.co_tlbc);
    PUBLISHED(set.used, set_object.used);
    PUBLISHED(set.mask, set_object.mask);
    PUBLISHED(set.table, set_object.table);
    PUBLISHED(generator.frame, gen_object.gi_iframe);
    PUBLISHED(generator.state, gen_object.gi_frame_state);
#endif
#if SINCE(15)
    PUBLISHED(interpreter.gc_frame, gc.frame);
    PUBLISHED(thread.base_frame, thread_state.base_frame);
    PUBLISHED(thread.gil_requested, thread_state.gil_requested);
    PUBLISHED(thread.raised, thread_state.current_exception);
    PUBLISHED(type.basic_size, type_object.tp_basicsize);
    PUBLISHED(type.dict_offset, type_object.tp_dictoffset);
    PUBLISHED(type.cached_keys, heap_type_object.ht_cached_keys);
    PUBLISHED(string.compact_data, unicode_object.compactunicodeobject_size);
#endif
}
#endif

int main(void)
{
    print_runtime();
    print_thread();
    print_frame();
    print_code();
    print_objects();
    print_variables();
#if SINCE(13)
    print_published();
#endif
    return 0;
}
