# frozen_string_literal: true

module Heapgraph
  # A lock on a file, which the system releases when the process dies.
  class Lock
    def self.held?(path)
      File.open(path, File::RDONLY | File::NOFOLLOW) { |file| !file.flock(File::LOCK_SH | File::LOCK_NB) }
    rescue SystemCallError
      false
    end

    # It takes any one of `paths`.
    def initialize(*paths)
      @paths = paths
      @descriptor = nil
    end

    # Returns whether this process has it now. It never waits. A daemon that closes all descriptors releases it too.
    def take
      return true if @descriptor&.ours?

      @descriptor = nil
      @paths.any? do |path|
        file = File.open(path, File::RDWR | File::CREAT | File::NOFOLLOW, 0o600)
        file.flock(File::LOCK_EX | File::LOCK_NB) ? @descriptor = Descriptor.new(file) : file.close
      rescue SystemCallError => e # a file system without locks, where nobody can be kept out
        file&.close
        [Errno::ENOLCK, Errno::ENOSYS, Errno::EOPNOTSUPP].include?(e.class) or raise
      end
    end

    # In a forked child this leaves the parent's lock in place.
    def release
      @descriptor&.close
      @descriptor = nil
    end
  end
  private_constant :Lock
end
