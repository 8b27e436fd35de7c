# frozen_string_literal: true

module Heapgraph
  # Writes a heap dump to `path` and its names to "#{path}.names", both or neither. Returns `path`.
  # Raises Declined if the memory limit or the disk has no room for it.
  def self.dump(path, gc: true, fork: true)
    finals = ["#{path}.names", path.to_s]
    files = []
    finals.each { |final| files << File.open("#{final}.#{Random.urandom(4).unpack1("H*")}.part", "wbx", 0o600) }
    Dump.new(files[1], files[0], max_bytes: DiskSpace.for_dump(files[1])).take(gc: gc, fork: fork)
    files.zip(finals) { |file, final| File.rename(file.path, final) }
    path
  ensure
    files&.each do |file|
      Errors.suppress { file.close }
      Errors.suppress { File.unlink(file.path) } if File.exist?(file.path)
    end
  end
end
