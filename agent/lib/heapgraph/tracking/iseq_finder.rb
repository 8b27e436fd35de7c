# frozen_string_literal: true

module Heapgraph
  # Finds the compiled methods and blocks in which to watch for a holder's growth.
  # It goes through all methods once, and keeps only those that a request can concern.
  class IseqFinder
    METHODS = %i[instance_methods private_instance_methods].map { |name| Module.instance_method(name) }
    ANCESTORS = Module.instance_method(:ancestors)
    LOCAL = /\A\(local of (?:([\w:]*)[#.])?(.+?), in /.freeze # as StackRoots labels a variable
    NEAREST_BLOCKS = 8
    MAX_MENTIONS = 50 # of one word in one file
    MAX_FILE_SIZE = 1 << 20

    # `files` are those of the places that will be asked for, and `words` the names.
    def initialize(files, words)
      @text = "".b
      @mentioned = Hash.new { |all, file| all[file] = mentioned_in(file, words) }
      @by_file = Hash.new { |all, file| all[file] = [] }
      IseqFinder.each_body { |body, file| @by_file[file] << body if files.include?(file) || @mentioned[file].any? }
    ensure
      @text.clear
    end

    def at(file, line)
      compiled(around(@by_file[file], line)).select { |code| reaches?(code, line) }
    end

    # A variable can be named only by its owner's methods, and a constant or global by any code.
    def naming(name, owner)
      return running(name) if name.match?(LOCAL)
      return mentioning(name.delete_prefix("::")) unless name.start_with?("@")

      compiled(own_methods(owner)).select { |code| Bytecode.new(code).mentions?(name) }
    end

    def mentioning(word)
      bodies = @by_file.flat_map { |file, all| @mentioned[file].key?(word) ? near(all, @mentioned[file][word]) : [] }
      compiled(bodies).select { |code| Bytecode.new(code).mentions?(word) }
    end

    class << self
      # Yields each method and each kept block that is written in Ruby, with its file.
      def each_body
        files = Hash.new { |all, path| all[path] = Core.own_file?(path) ? nil : path.b.freeze }
        visit = lambda do |body|
          path, = body.source_location
          yield body, files[path] if path && files[path]
        end
        Heap.all(Module).each { |mod| methods_of(mod).each(&visit) }
        Heap.all(Proc).each(&visit)
      end

      # Where the methods with these names are defined, as [file, line].
      def definitions(names)
        Heap.all(Module).flat_map do |mod|
          methods_of(mod, names).filter_map(&:source_location).reject { |file, _| Core.own_file?(file) }
        end.uniq
      end

      def methods_of(mod, only = nil)
        names = METHODS.flat_map { |list| list.bind_call(mod, false) }
        (only ? names & only : names).filter_map do |name|
          method = Core::METHOD.bind_call(mod, name)
          method = method.super_method while method && !Core::SAME.bind_call(method.owner, mod) # skip prepended modules
          method
        rescue NameError # removed meanwhile, or only made public here
          nil
        end
      end
    end

    private

    # The bodies that can have this line: the last method that begins above it, and the last few blocks.
    def around(bodies, line)
      bodies.select { |body| body.source_location[1] <= line }.partition { |body| Proc === body }.zip([NEAREST_BLOCKS, 1]).flat_map do |like, count|
        starts = like.map { |body| body.source_location[1] }.uniq.max(count)
        like.select { |body| starts.include?(body.source_location[1]) }
      end
    end

    def near(bodies, lines)
      lines ? lines.flat_map { |line| around(bodies, line) }.uniq : bodies
    end

    # Ruby never frees a method's InstructionSequence object, so callers narrow `bodies` down first.
    def compiled(bodies)
      bodies.map { |body| RubyVM::InstructionSequence.of(body) }.compact.uniq
    end

    # The method whose local variable this is.
    def running(label)
      owner, name = LOCAL.match(label).captures
      modules = Heap.all(Module).select { |mod| Core::NAME.bind_call(mod).to_s == (owner || "Object") }
      compiled(modules.flat_map { |mod| [mod, ObjectSpace.internal_class_of(mod)] }.flat_map { |mod| IseqFinder.methods_of(mod, [name.to_sym]) })
    end

    def own_methods(owner)
      klass = ObjectSpace.internal_class_of(owner)
      modules = ANCESTORS.bind_call(klass) + (Module === owner ? [owner] : [])
      (modules - Class.ancestors).flat_map { |mod| IseqFinder.methods_of(mod) }
    end

    def reaches?(code, line)
      code.each_child { |child| return true if reaches?(child, line) }
      code.trace_points.any? { |at, _| at >= line }
    end

    # The lines on which each word stands. Code from `eval` has no file to search. It is rare, so all of it counts as a match.
    def mentioned_in(file, words)
      return words.to_h { |word| [word, nil] } if words.empty? || !File.file?(file)

      File.open(file, "rb") { |source| source.read(MAX_FILE_SIZE, @text) }
      words.select { |word| @text.include?(word.b) }.to_h { |word| [word, lines_with(word.b)] }
    rescue SystemCallError, ArgumentError
      {}
    end

    def lines_with(word)
      lines = []
      @text.each_line.with_index(1) { |text, number| lines << number if text.include?(word) }
      lines.first(MAX_MENTIONS)
    end
  end
  private_constant :IseqFinder
end
