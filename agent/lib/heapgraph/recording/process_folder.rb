# frozen_string_literal: true

module Heapgraph
  # The files of one process in a recording. It knows only those that the agent writes, so nothing else is ever deleted.
  class ProcessFolder
    NAME = /\A\d{8}T\d{6}Z-[\w.-]*-\d+-\h{8}\z/.freeze
    LOCK_NAME = ".lock"
    DUMP_FILE = /\A((?:peak-)?\d+)\.json\.(?:gz|names)(\.part)?\z/.freeze
    OTHER_FILES = [Timeline::FILE_NAME, "#{Timeline::FILE_NAME}.part", LOCK_NAME, ".gitignore"].freeze
    BLOCK_BYTES = 4096
    TAIL_BYTES = 4096 # another thread may have written a record after the last word

    # Files that are deleted together, such as a dump and its names.
    Files = Struct.new(:paths, :bytes, :time) do
      def delete
        paths.each { |path| Errors.suppress { File.directory?(path) ? Dir.rmdir(path) : File.unlink(path) } }
      end
    end

    # Hosts that share a volume may have the same name, and containers the same pid.
    def self.new_name
      [Time.at(Clock.epoch).utc.strftime("%Y%m%dT%H%M%SZ"), Identity.host.b.gsub(/[^\w.-]/, "_")[0, 63], Process.pid, Random.urandom(4).unpack1("H*")].join("-")
    end

    # For a folder whose time line could not be begun.
    def self.remove_unused(path)
      Files.new([*OTHER_FILES, ""].map { |name| File.join(path, name) }).delete
    end

    # Oldest first.
    def self.all_in(root)
      Dir.children(root).map(&:b).grep(NAME).sort.filter_map do |name|
        Errors.suppress { new(File.join(root.b, name)) } if File.lstat(File.join(root.b, name)).directory?
      rescue Errno::ENOENT
        nil
      end
    end

    attr_reader :path, :series, :peak_dumps, :parts, :rest

    def initialize(path)
      @path = path
      names = Dir.children(path)
      whole, parts = names.grep(DUMP_FILE).partition { |name| !name.end_with?(".part") }
      dumps = whole.group_by { |name| name[DUMP_FILE, 1] }.sort_by { |stem, _| stem[/\d+/].to_i }
      @peak_dumps, @series = dumps.partition { |stem, _| stem.start_with?("peak") }.map { |like| like.map { |_, pair| files(pair) } }
      @parts = files(parts)
      @rest = files((names & OTHER_FILES) << "")
      @timeline = File.stat(File.join(path, Timeline::FILE_NAME))
    end

    def bytes
      [*@series, *@peak_dumps, @parts, @rest].sum(&:bytes)
    end

    # Some shared volumes keep each host's locks apart, so a process that has just written counts as running.
    def running?(pace)
      Lock.held?(File.join(@path, LOCK_NAME)) || (!exited? && Clock.epoch - @timeline.mtime.to_f < 3 * pace)
    end

    def exited?
      tail = File.binread(File.join(@path, Timeline::FILE_NAME), TAIL_BYTES, [@timeline.size - TAIL_BYTES, 0].max)
      tail.to_s.scan(/"ending":"(\w+)"/n).last == ["exited"]
    end

    def last_time
      @timeline.mtime.to_f
    end

    private

    def files(names)
      paths = names.map { |name| File.join(@path, name) }
      stats = paths.filter_map { |path| Errors.suppress { File.lstat(path) } }
      Files.new(paths, stats.sum { |stat| stat.size.fdiv(BLOCK_BYTES).ceil * BLOCK_BYTES }, stats.map { |stat| stat.mtime.to_f }.max)
    end
  end
  private_constant :ProcessFolder
end
