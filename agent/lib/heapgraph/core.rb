# frozen_string_literal: true

module Heapgraph
  # Core methods, unbound, so that no override runs and a BasicObject answers too.
  module Core
    TO_S = Kernel.instance_method(:to_s)
    CLASS = Kernel.instance_method(:class)
    SAME = BasicObject.instance_method(:equal?)
    IVARS = Kernel.instance_method(:instance_variables)
    IVAR = Kernel.instance_method(:instance_variable_get)
    NAME = Module.instance_method(:name)
    SINGLETON = Module.instance_method(:singleton_class?)
    SUPERCLASS = Class.instance_method(:superclass)
    CONSTANTS = Module.instance_method(:constants)
    CONSTANT = Module.instance_method(:const_get)
    DEFINED = Module.instance_method(:const_defined?)
    AUTOLOAD = Module.instance_method(:autoload?)
    EVALUATE = Module.instance_method(:module_eval)
    CVARS = Module.instance_method(:class_variables)
    CVAR = Module.instance_method(:class_variable_get)
    METHOD = Module.instance_method(:instance_method)
    PUBLIC = Module.instance_method(:public_method_defined?)
    EACH_PAIR = Hash.instance_method(:each_pair)
    PAIRS = Hash.instance_method(:flatten)
    BINDING = Proc.instance_method(:binding)
    STRUCT_FIELDS = Struct.instance_method(:to_h)
    DATA_FIELDS = RUBY_VERSION < "3.2" ? nil : Data.instance_method(:to_h)
    DIGITS = 0.size * 2

    def self.address(object)
      TO_S.bind_call(object).byteslice(-DIGITS - 1, DIGITS).to_i(16)
    end

    # As heapgraph reads a frame, on every Ruby.
    def self.spell(frame, line = frame.lineno)
      "#{frame.path.to_s.b}:#{line}:in #{frame.label.to_s.b}"
    end

    def self.own_file?(path)
      !path.nil? && path.b.start_with?(SOURCE)
    end
  end
  private_constant :Core
end
