"""Writes tiny Java heap dumps, and tiny JRuby heaps in them."""

import itertools

TYPES = {"L": (2, None), "Z": (4, 1), "C": (5, 2), "D": (7, 8), "B": (8, 1), "I": (10, 4), "J": (11, 8)}


def number(value, width):
    return (value % (1 << 8 * width)).to_bytes(width)


class JavaDump:
    """A field is written `name:TYPE`, and `name` alone is a reference."""

    def __init__(self, id_size=8, reverse_fields=False):
        self.id_size, self._order = id_size, -1 if reverse_fields else 1
        self.classes, self.objects = {}, {}
        self._ids = itertools.count(0x1000, 16)
        self._names, self._records, self._roots = {}, [], []
        self.define("java.lang.Object", None)
        self.define("[Ljava.lang.Object;")
        self.define("java.lang.String", fields="value coder:B")
        self.define("java.lang.Thread", fields="name")
        self.define("java.lang.ref.Reference", fields="referent discovered")
        self.define("java.util.AbstractMap")
        self.define("java.util.HashMap", "java.util.AbstractMap", "table")
        self.define("java.util.HashMap$Node", fields="key value next")

    def define(self, name, parent="java.lang.Object", fields="", statics=None, loader=0):
        declared = [(*field.split(":"), "L")[:2] for field in fields.split()][:: self._order]
        self.classes[name] = next(self._ids), parent, declared, statics or {}, loader
        return self.classes[name][0]

    def new(self, class_name, **fields):
        return self._add((class_name, fields))

    def set(self, object_id, **fields):
        self.objects[object_id][1].update(fields)

    def array(self, elements):
        return self._add(("L", list(elements)))

    def primitives(self, content, kind="B"):
        return self._add((kind, content))

    def string(self, text):
        return self.new("java.lang.String", value=self.primitives(text.encode()))

    def map(self, pairs):
        chain = 0
        for key, value in pairs:
            chain = self.new("java.util.HashMap$Node", key=key, value=value, next=chain)
        return self.new("java.util.HashMap", table=self.array([0, chain]))

    def root(self, object_id):
        self._roots.append(b"\xff" + self._id(object_id))

    def thread(self, thread, held, file, line):
        serial, frame = number(len(self._roots) + 1, 4), self._id(next(self._ids))
        self._roots.append(b"\x08" + self._id(thread) + serial + serial)
        self._roots += [b"\x03" + self._id(local) + serial + bytes(4) for local in held]
        names = self._name("run") + self._name("()V") + self._name(file)
        self._records += [(4, frame + names + bytes(4) + number(line, 4))]
        self._records += [(5, serial + serial + number(1, 4) + frame)]

    def bytes(self):
        classes = [self._class(*definition) for definition in self.classes.values()]
        objects = [self._object(object_id, *content) for object_id, content in self.objects.items()]
        loads = [
            (2, bytes(4) + self._id(definition[0]) + bytes(4) + self._name(name.replace(".", "/")))
            for name, definition in self.classes.items()
        ]
        names = [(1, name_id + text.encode()) for text, name_id in self._names.items()]
        segments = [(0x1C, b"".join(part)) for part in (classes, objects, self._roots)]
        records = [*names, *loads, *self._records, *segments, (0x2C, b"")]
        header = b"JAVA PROFILE 1.0.2\0" + number(self.id_size, 4) + number(1_700_000_000_000, 8)
        return header + b"".join(
            bytes([tag, 0, 0, 0, 0]) + number(len(body), 4) + body for tag, body in records
        )

    def _add(self, content):
        self.objects[object_id := next(self._ids)] = content
        return object_id

    def _id(self, value):
        return number(value, self.id_size)

    def _name(self, text):
        return self._names.setdefault(text, self._id(len(self._names) + 1))

    def _value(self, kind, value):
        return number(value, TYPES[kind][1] or self.id_size)

    def _class(self, class_id, parent, fields, statics, loader):
        record = b"\x20" + self._id(class_id) + bytes(4) + self._id(self.classes[parent][0] if parent else 0)
        record += self._id(loader) + bytes(4 * self.id_size + 6) + number(len(statics), 2)
        for field, value in statics.items():
            name, kind = (*field.split(":"), "L")[:2]
            record += self._name(name) + bytes([TYPES[kind][0]]) + self._value(kind, value)
        declarations = (self._name(name) + bytes([TYPES[kind][0]]) for name, kind in fields)
        return record + number(len(fields), 2) + b"".join(declarations)

    def _object(self, object_id, kind, content):
        start = self._id(object_id) + bytes(4)
        if kind == "L":
            array_class = self._id(self.classes["[Ljava.lang.Object;"][0])
            return b"\x22" + start + number(len(content), 4) + array_class + b"".join(map(self._id, content))
        if kind in TYPES:
            code, width = TYPES[kind]
            return b"\x23" + start + number(len(content) // width, 4) + bytes([code]) + content
        values, ancestor = b"", kind
        while ancestor:
            _, ancestor, fields, _, _ = self.classes[ancestor]
            values += b"".join(self._value(field_kind, content.get(name, 0)) for name, field_kind in fields)
        return b"\x21" + start + self._id(self.classes[kind][0]) + number(len(values), 4) + values


class JRubyDump(JavaDump):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.define("org.jruby.RubyBasicObject", fields="metaClass varTable flags:I")
        for name, fields in {
            "RubyObject": "var0",
            "RubyModule": "baseName parent superClass constants",
            "RubyString": "value",
            "RubySymbol": "symbol",
            "RubyFixnum": "value:J",
            "RubyArray": "values begin:I realLength:I",
            "RubyHash": "table size:I",
        }.items():
            self.define(f"org.jruby.{name}", "org.jruby.RubyBasicObject", fields)
        self.define("org.jruby.RubyClass", "org.jruby.RubyModule", "realClass variableTableManager")
        self.define("org.jruby.Ruby", fields="objectClass")
        self.define("org.jruby.RubyHash$RubyHashEntry", fields="key value")
        self.define("org.jruby.RubyModule$ConstantEntry", fields="value")
        self.define("org.jruby.runtime.ivars.VariableTableManager", fields="variableNames")
        self.define("org.jruby.util.ByteList", fields="bytes begin:I realSize:I")
        self.constants, self.ruby_classes = {}, {}
        for name in "Object", "Class", "String", "Symbol", "Integer", "Array", "Hash":
            self.ruby_class(name)
        self.root(self.new("org.jruby.Ruby", objectClass=self.ruby_classes["Object"]))

    def ruby_class(self, name, *variables):
        names = self.array(map(self.string, variables))
        manager = self.new("org.jruby.runtime.ivars.VariableTableManager", variableNames=names)
        made = self.new("org.jruby.RubyClass", baseName=self.string(name), variableTableManager=manager)
        self.set(made, realClass=made, parent=self.ruby_classes.get("Object", 0))
        self.constants[name] = self.ruby_classes[name] = made

    def ruby(self, java_class, ruby_class, **fields):
        return self.new(f"org.jruby.{java_class}", metaClass=self.ruby_classes[ruby_class], **fields)

    def ruby_string(self, content, begin=0, size=None):
        size = len(content) - begin if size is None else size
        value = self.new(
            "org.jruby.util.ByteList", bytes=self.primitives(content), begin=begin, realSize=size
        )
        return self.ruby("RubyString", "String", value=value)

    def ruby_array(self, *elements):
        return self.ruby("RubyArray", "Array", values=self.array(elements), realLength=len(elements))

    def ruby_hash(self, pairs):
        entries = [self.new("org.jruby.RubyHash$RubyHashEntry", key=key, value=value) for key, value in pairs]
        return self.ruby("RubyHash", "Hash", table=self.array(entries), size=len(entries))

    def bytes(self):
        for ruby_class in self.ruby_classes.values():
            self.set(ruby_class, metaClass=self.ruby_classes["Class"])
        entries = [
            (self.string(name), self.new("org.jruby.RubyModule$ConstantEntry", value=value))
            for name, value in self.constants.items()
        ]
        self.set(self.ruby_classes["Object"], constants=self.map(entries))
        return super().bytes()


def small_shop(*arguments):
    """`ORDERS = {"first" => Order(@note, @lines = [7, :gift])}`, and an Order on a thread's stack."""
    dump = JRubyDump(*arguments)
    dump.ruby_class("Order", "@note", "@lines")
    gift = dump.ruby("RubySymbol", "Symbol", symbol=dump.string("gift"))
    lines = dump.ruby_array(dump.ruby("RubyFixnum", "Integer", value=-7), gift)
    note = dump.ruby_string(b"..leave at door..", 2, 13)
    order = dump.ruby("RubyObject", "Order", var0=note, varTable=dump.array([0, lines]))
    dump.constants["ORDERS"] = dump.ruby_hash([(dump.ruby_string(b"first"), order)])
    dump.thread(dump.new("java.lang.Thread"), [dump.ruby("RubyObject", "Order")], "shop.rb", 12)
    return dump
