require "fiddle"
# As an extension does that keeps a static Array of the objects that it was given.
register = Fiddle::Function.new(
  Fiddle::Handle::DEFAULT["rb_gc_register_mark_object"], [Fiddle::TYPE_UINTPTR_T], Fiddle::TYPE_VOID, need_gvl: true
)
pointer = Fiddle.dlwrap([].tap { |list| register.call(Fiddle.dlwrap(list)) })
Watch = Struct.new(:text)
step { |number| Fiddle.dlunwrap(pointer) << Watch.new("watch #{number} " * 20) }
