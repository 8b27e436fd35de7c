class Widget; end
step { Widget.include(Module.new) }
