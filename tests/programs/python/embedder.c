/* An application that has Python inside it, under a name of its own. */
#include <Python.h>

int main(int count, char **arguments)
{
    return Py_BytesMain(count, arguments);
}
