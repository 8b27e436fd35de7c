# frozen_string_literal: true

module Heapgraph
  # Samples the stacks that compile code with a keyword call of one of a class's methods. On older Rubies
  # each such call leaves a call cache on that class, which outlives the code.
  class EvalSampler < Sampler
    MAX_KNOWN_SOURCES = 1000

    def initialize(addresses)
      super()
      modules = Heap.all(Module).flat_map { |mod| [mod, ObjectSpace.internal_class_of(mod)] }
      @classes = modules.select { |mod| Module === mod && addresses.include?(Core.address(mod)) }
      @is_guilty = {} # by the hash of a source, so that a harmless template is read only once
    end

    def notice(trace)
      return if @allowed.zero? || enough?

      source = (trace.eval_script || trace.instruction_sequence.path).hash
      @is_guilty.clear if @is_guilty.size >= MAX_KNOWN_SOURCES
      record(trace.lineno, []) if @is_guilty.fetch(source) { @is_guilty[source] = calls_a_class?(trace.instruction_sequence) }
    end

    private

    def calls_a_class?(code)
      @allowed -= 1
      Bytecode.new(code).keyword_calls.product(@classes).any? do |name, klass|
        Core::METHOD.bind_call(klass, name)
      rescue NameError
        false
      end
    end
  end
  private_constant :EvalSampler
end
