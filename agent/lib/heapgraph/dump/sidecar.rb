# frozen_string_literal: true

module Heapgraph
  # The file of names that goes with a dump. Its format is in heapgraph's manual.
  class Sidecar
    NAMED, INTEGER_KEY, OBJECT_KEY, STACK_ROOT = 0, 1, 2, 3
    HIDDEN_KEY = "[\u2026]"
    BLOCK_WORDS = 3 * 8192

    # How many names the file has. A copy that has added to the file hands this back.
    attr_accessor :name_count

    def initialize(file)
      @file = file
      @file.sync = true
      @words = []
      @text = "".b
      @name_count = 0
      @hides_keys = false
      @numbers = Hash.new { |all, pattern| all[pattern] = {} }.compare_by_identity
    end

    def begin(header)
      @hides_keys = header[:redacted]
      @file.write("heapgraph names 2\n", Json.generate(header), "\n")
    end

    def add(owner, target, label)
      @words.push(owner, target, label)
      flush if @words.size >= BLOCK_WORDS
    end

    def label(pattern, name, tag = NAMED)
      return label("%s", HIDDEN_KEY) if @hides_keys && pattern.start_with?("[")

      number = @numbers[pattern][name] ||= begin
        @text << (Errors.suppress { format(pattern, name) } || format(pattern, name.inspect)).b.delete("\0") << "\0"
        (@name_count += 1) - 1
      end
      (number << 2) | tag
    end

    def flush
      return if @words.empty? && @text.empty?

      @file.write([@words.size / 3, @text.bytesize].pack("L<2"), block = @words.pack("Q<*"), @text)
      [block, @words, @text].each(&:clear)
    end

    def finish
      flush
      @file.write([0, 0].pack("L<2"))
      @file.close
    end
  end
  private_constant :Sidecar
end
