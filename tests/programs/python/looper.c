/* A parallel region whose workers call back into Python: as an extension module, and for ctypes. */
#include <Python.h>
#include <omp.h>

static PyObject *callable;

void call_from_workers(void (*callback)(void))
{
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() != 0)
        callback();
}

static void call_python(void)
{
    PyGILState_STATE state = PyGILState_Ensure();
    Py_XDECREF(PyObject_CallObject(callable, NULL));
    PyGILState_Release(state);
}

static PyObject *call_from_python(PyObject *module, PyObject *arguments)
{
    int keeps_gil;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "Op", &callable, &keeps_gil))
        return NULL;
    PyThreadState *saved = keeps_gil ? NULL : PyEval_SaveThread();
    call_from_workers(call_python);
    if (saved)
        PyEval_RestoreThread(saved);
    Py_RETURN_NONE;
}

/* It does not declare that it can do without the GIL, so a free-threaded Python turns that on. */
PyMODINIT_FUNC PyInit_looper(void)
{
    static PyMethodDef methods[] = {{"call_from_workers", call_from_python, METH_VARARGS, NULL},
                                    {NULL, NULL, 0, NULL}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "looper", .m_size = -1,
                                 .m_methods = methods};
    return PyModule_Create(&module);
}
