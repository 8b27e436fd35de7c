# frozen_string_literal: true

module Heapgraph
  # Compresses a dump, and replaces its values before they reach the disk. That makes several times the dump's size in
  # garbage, and a copy of the application must never collect. So a small new Ruby does it.
  class Packer
    MEMORY_BYTES = 10 << 20
    F_SETFL = 4
    # Equal values get equal stand-ins, so that an object can be recognised in the next dump. Paths of files of code stay.
    # A piece ends at a line's end or deep inside a long line, so only the text of a value can be cut.
    PROGRAM = <<~'RUBY'
      require "digest/sha2"
      require "zlib"
      key = ENV["HEAPGRAPH_KEY"]
      code = %w[.rb .rake .ru .erb .so .bundle]
      text = /(?:[^"\\]++|\\.)*+/mn
      value, rest = /"value":"(#{text})("|\\?\z)/n, /\A#{text}("|\\?\z)/n
      packed = Zlib::GzipWriter.new(STDOUT.binmode, Zlib::BEST_SPEED)
      STDIN.binmode
      ending = '"'
      while (piece = STDIN.read(1 << 17))
        piece << STDIN.gets("\n", 1 << 16).to_s
        unless ending == '"'
          ending, piece = rest.match(ending + piece).then { |found| [found[1], found.post_match] }
        end
        if key
          piece.gsub!(value) do |whole|
            secret, ending = $1, $2
            is_source = ending == '"' && (secret.match?(/\A<internal:\w+>\z/) || (secret.end_with?(*code) && File.file?(secret)))
            secret.empty? && ending == '"' || is_source ? whole : "\"value\":\"redacted_#{Digest::SHA256.hexdigest(key + secret)[0, 16]}\""
          end
        end
        packed.write(piece)
      end
      packed.close
    RUBY

    # What the dump is written to.
    attr_reader :input

    # Without a `key`, the values stay.
    def initialize(file, key, max_bytes)
      require "rbconfig"
      output, @input = IO.pipe.each(&:binmode)
      @input.fcntl(F_SETFL, 0) # Ruby makes pipes that do not block, which its own dump cannot write to
      settings = ENV.keys.grep(/\ARUBY_/).to_h { |name| [name, nil] }
      settings.update("HEAPGRAPH_KEY" => key, "RUBY_GC_MALLOC_LIMIT" => "1000000", "RUBY_GC_MALLOC_LIMIT_MAX" => "1000000")
      limit = [max_bytes, Process.getrlimit(:FSIZE).first].min
      @pid = Process.spawn(settings, [RbConfig.ruby, "heapgraph: packer"], "--disable=gems,rubyopt", "-e", PROGRAM,
                           in: output, out: file, chdir: "/", rlimit_fsize: limit)
    ensure
      output&.close
    end

    # Returns whether the file is whole.
    def finish
      @input.close
      pid, @pid = @pid, nil
      Children::WAIT.call(pid)
      $?.success?
    end

    def kill
      Process.kill(:KILL, @pid) && finish if @pid
    end
  end
  private_constant :Packer
end
