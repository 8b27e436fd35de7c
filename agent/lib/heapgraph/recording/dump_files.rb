# frozen_string_literal: true

module Heapgraph
  # Where a recorded process's dumps go. A dump's copy opens the files itself, so the application waits for no disk.
  class DumpFiles
    BYTES_PER_OBJECT = 70 # compressed, with its names
    NAMES_SHARE = 1 / 3.0

    def initialize(settings)
      @settings = settings
      @key = Random.urandom(16).unpack1("H*") unless settings.keeps_values
    end

    def redacts?
      !@key.nil?
    end

    def memory_bytes
      Packer::MEMORY_BYTES
    end

    # `stem` is their path without its suffixes. Yields the two open files and the most that the names may take. Both get their final names, or neither.
    def write(stem)
      room = DiskBudget.new(@settings).make_room_for_dump(GC.stat(:heap_live_slots) * BYTES_PER_OBJECT, File.dirname(stem))
      parts = %w[names gz].map { |suffix| File.open("#{stem}.json.#{suffix}.part", "wbx", 0o600) }
      packer = Packer.new(parts.last, @key, max_bytes = (room * (1 - NAMES_SHARE)).to_i)
      yield packer.input, parts.first, (room * NAMES_SHARE).to_i
      packer.finish or raise Error, "the dump could not be compressed"
      parts.each { |part| complete(part.path) }
    rescue Error
      raise unless max_bytes && parts.last.size >= max_bytes

      raise Declined.new("the dump would take more than the #{Sizes.text(room)} that the recording has room for", "Raise HEAPGRAPH_RECORD_SIZE.")
    ensure
      packer&.kill
      parts&.each { |part| File.unlink(part.path) if File.exist?(part.path) }
    end

    private

    def complete(part)
      File.utime(Clock.epoch, Clock.epoch, part)
      File.rename(part, part.delete_suffix(".part"))
    end
  end
  private_constant :DumpFiles
end
