# frozen_string_literal: true

module Heapgraph
  # Finds the compiled methods and blocks in which to watch for a holder's growth.
  class IseqFinder
    METHODS = %i[instance_methods private_instance_methods].map { |name| Module.instance_method(name) }
    METHOD = Module.instance_method(:instance_method)
    ANCESTORS = Module.instance_method(:ancestors)
    LARGEST_FILE = 1 << 20

    def at(file, line)
      compiled(by_file.fetch(file, []).select { |body| body.source_location[1] <= line }).select { |code| reaches?(code, line) }
    end

    # A variable can be named only by its owner's methods, and a constant or global by any code.
    def naming(name, owner)
      word = name.delete_prefix("::")
      bodies = name.start_with?("@") ? own_methods(owner) : by_file.flat_map { |file, all| mentions?(file, word) ? all : [] }
      compiled(bodies).select { |code| code.to_a.last.flatten.include?(word.to_sym) }
    end

    private

    def by_file
      @by_file ||= begin
        bodies = ObjectSpace.each_object(Module).to_a.flat_map { |mod| methods_of(mod) }
        bodies.concat(ObjectSpace.each_object(Proc).to_a)
        bodies.group_by { |body| body.source_location&.first&.b }.reject { |file, _| file.nil? || Core.own_file?(file) }
      end
    end

    # Ruby never frees a method's InstructionSequence object, so callers narrow `bodies` down first.
    def compiled(bodies)
      bodies.map { |body| RubyVM::InstructionSequence.of(body) }.compact.uniq
    end

    def own_methods(owner)
      klass = ObjectSpace.internal_class_of(owner)
      modules = ANCESTORS.bind_call(klass) + (Module === owner ? [owner] : [])
      (modules - Class.ancestors).flat_map { |mod| methods_of(mod) }
    end

    def methods_of(mod)
      METHODS.flat_map { |list| list.bind_call(mod, false) }.filter_map do |name|
        method = METHOD.bind_call(mod, name)
        method = method.super_method while method && !Core::SAME.bind_call(method.owner, mod) # skip prepended modules
        method
      rescue NameError # removed meanwhile, or only made public here
        nil
      end
    end

    def reaches?(code, line)
      code.each_child { |child| return true if reaches?(child, line) }
      code.trace_points.any? { |at, _| at >= line }
    end

    # Code from `eval` has no file to search. It is rare, so all of it counts as a match.
    def mentions?(file, word)
      return true unless File.file?(file)

      File.size(file) < LARGEST_FILE && File.binread(file).include?(word.b)
    rescue SystemCallError, ArgumentError
      false
    end
  end
  private_constant :IseqFinder
end
