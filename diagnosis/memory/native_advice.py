"""What to do about a native leak. A profile shows who allocated, not who should have freed, so this is a judgement."""

import re
from collections.abc import Sequence

from heapgraph.common.frames import file_of
from heapgraph.common.native_profile import NativeStack
from heapgraph.common.origins import APPLICATION, RUBY, gem_of
from heapgraph.diagnosis.memory_report import NativeFix

# A method that hands its caller something to close. A leak in any other method of that class is not the caller's.
_OPENS = re.compile(r"[.#]_?(initialize|new|open|connect|prepare|create)|\.(read|load|from_)")
_HOW_TO_FREE = {
    "Fiddle::Pointer.malloc": "pass Fiddle::RUBY_FREE as its second argument",
    "Fiddle.malloc": "call Fiddle.free in an `ensure`",
    "FFI::MemoryPointer#initialize": "leave `autorelease` on, or call `free` in an `ensure`",
}
_WITH_THE_LIBRARY = "call the library's function for that in an `ensure`"


def advice_on(
    stack: NativeStack, makes_kept_objects: bool, beside: Sequence[NativeStack] = ()
) -> tuple[NativeFix, str]:
    """`beside` are the other stacks that leak. An object that is left open also keeps what its methods allocate."""
    callee = stack.method or stack.function or stack.library
    if makes_kept_objects:
        return (
            "release objects",
            f"The objects that {callee} makes there are kept, and this memory is probably theirs. "
            "Start with the suspect that holds them.",
        )
    if stack.origin == "ffi":
        return _through_a_bridge(stack)
    upgrade = "upgrade Ruby" if stack.origin == "ruby" else f"upgrade the gem {stack.gem}"
    of_its_class = (each.method or "" for each in (stack, *beside) if each.release == stack.release)
    if stack.release and stack.gem and (opener := next(filter(_OPENS.search, of_its_class), None)):
        otherwise = "look for the fault in its C code" if stack.origin == "application" else upgrade
        return (
            "close",
            f"Call {stack.release} on what {opener.replace('#initialize', '.new')} makes, in an `ensure`. "
            f"If the code does already, {otherwise}.",
        )
    if stack.origin == "ruby":
        part = f"Ruby's library {stack.gem}" if stack.gem else "Ruby itself"
        return (
            "upgrade ruby",
            f"The memory is lost inside {part}, in {callee}. Upgrade Ruby; until then, avoid that call or "
            "the input for which it leaks.",
        )
    if stack.origin == "application":
        return (
            "fix extension",
            f"{stack.gem} is not an installed gem, so mend its C code: free what {stack.function} allocates, "
            "on every way out.",
        )
    if stack.gem:
        first = (
            f"If the code leaves such objects open, call {stack.release} first."
            if stack.release
            else "If its manual says to close or free the result, do that first."
        )
        return (
            "upgrade gem",
            f"The memory is probably lost inside {callee}: {upgrade}, or report it there. {first}",
        )
    return "unknown", f"Upgrade {stack.library}, or the gem that uses it, and close what that gem opens."


def _through_a_bridge(stack: NativeStack) -> tuple[NativeFix, str]:
    """Fiddle and FFI only pass a call on. Whoever called them must free."""
    callers = (gem_of(file_of(frame)) for frame in stack.ruby_frames)
    caller = next((gem for gem in callers if gem not in (RUBY, stack.gem)), APPLICATION)
    callee = (stack.function if stack.method == "Fiddle::Function#call" else stack.method) or stack.function
    how = _HOW_TO_FREE.get(stack.method or "", _WITH_THE_LIBRARY)
    if not stack.ruby_frames:
        return (
            "unknown",
            f"Something calls {callee} through {stack.gem}, and the memory is not freed. "
            f"If that is your code, {how}. If it is a gem, upgrade it.",
        )
    if caller != APPLICATION:
        return (
            "upgrade gem",
            f"The gem {caller} calls {callee} through {stack.gem}, and the memory is not freed. "
            f"Close or free what {caller} returns, if it has a method for that; otherwise upgrade it.",
        )
    return "free", f"Ruby does not collect what {callee} allocates, so free it: {how}."
