"""Just enough x86-64 for routines that call C functions in turn. Each routine has four slots on its stack."""

import struct
from typing import NamedTuple

_ENTER = bytes.fromhex("4883ec28")  # sub rsp, 40
_LEAVE = bytes.fromhex("4883c428 c3")  # add rsp, 40; ret
_RAX, _ARGUMENT_REGISTERS = 0, (7, 6, 2, 1)  # rdi, rsi, rdx, rcx


class Slot(NamedTuple):
    """Ruby's GC sees what a slot holds, since it lies on the machine stack."""

    number: int


class AddressOf(NamedTuple):
    slot: Slot


def routine(*steps: bytes) -> bytes:
    """It returns 0, which is Ruby's false."""
    return b"".join([_ENTER, *steps, _load(_RAX, 0), _LEAVE])


def call(function: int, *arguments: int | Slot | AddressOf, into: Slot | None = None) -> bytes:
    loads = (_load(*pair) for pair in zip(_ARGUMENT_REGISTERS, arguments, strict=False))
    # mov r11, function; xor eax, eax; call r11
    jump = b"\x49\xbb" + struct.pack("<Q", function) + bytes.fromhex("31c0 41ffd3")
    keep = b"" if into is None else b"\x48\x89" + _on_stack(_RAX, into)  # mov [slot], rax
    return b"".join([*loads, jump, keep])


def store_byte(address: int, value: int) -> bytes:
    return bytes([0xB0, value, 0xA2]) + struct.pack("<Q", address)  # mov al, value; mov [address], al


def store_result(address: int) -> bytes:
    """The low byte of what the last call returned."""
    return b"\xa2" + struct.pack("<Q", address)  # mov [address], al


def return_if_zero(place: int | Slot) -> bytes:
    """Tests the byte at an address, or the low byte of a slot."""
    load = _load(_RAX, place) if isinstance(place, Slot) else b"\xa0" + struct.pack("<Q", place)
    return load + bytes([0x84, 0xC0, 0x75, len(_LEAVE)]) + _LEAVE  # test al, al; jnz past the return


def _load(register: int, value: int | Slot | AddressOf) -> bytes:
    if isinstance(value, Slot):
        return b"\x48\x8b" + _on_stack(register, value)  # mov register, [slot]
    if isinstance(value, AddressOf):
        return b"\x48\x8d" + _on_stack(register, value.slot)  # lea register, [slot]
    return bytes([0x48, 0xB8 + register]) + struct.pack("<Q", value)  # mov register, value


def _on_stack(register: int, slot: Slot) -> bytes:
    return bytes([0x44 | register << 3, 0x24, 8 * slot.number])
