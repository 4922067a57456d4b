"""The thread's floating-point modes and flags: see float_state.h."""

cdef extern from "platform/float_state.h" nogil:
    ctypedef struct FloatState "pp_float_state":
        pass
    const int INVALID "PP_INVALID", OVERFLOW "PP_OVERFLOW", UNDERFLOW "PP_UNDERFLOW"
    void enter_default_floats "pp_enter_default_floats"(FloatState* saved)
    void restore_floats "pp_restore_floats"(const FloatState* saved)
    bint took_flag "pp_took_flag"(int flag)
    void raise_overflow "pp_raise_overflow"()
    void raise_underflow "pp_raise_underflow"()
    bint flags_show_overflow "pp_flags_show_overflow"()
