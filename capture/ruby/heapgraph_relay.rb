# frozen_string_literal: true

# Runs beside the application, for `heapgraph --via`. It arrives on standard input, and so does one request:
# `ps`, `recording FOLDER` or `connect PID`. With the last it passes the agent's lines on, and sends each dump as compressed pieces.
require "fcntl"
require "json"
require "socket"
require "tempfile"
require "zlib"

PIECE_BYTES = 1 << 18
ONE_AT_A_TIME = Mutex.new

def say(message)
  ONE_AT_A_TIME.synchronize { $stdout.write("#{JSON.generate(message)}\n") }
end

def proc_file(pid, name)
  File.binread("/proc/#{pid}/#{name}")
rescue SystemCallError
  ""
end

def rss(pid)
  proc_file(pid, "status")[/^VmRSS:\s*(\d+)/, 1].to_i * 1024
end

# Ruby has no statvfs. An image without df gives no figures.
def temporary_disk
  total, _, free = IO.popen(["df", "-Pk", Dir.tmpdir], &:read)[/(\s+\d+){3}\s+\d+%/].to_s.split.map(&:to_i)
  free ? { folder: Dir.tmpdir, total_bytes: total * 1024, free_bytes: free * 1024 } : {}
rescue SystemCallError
  {}
end

# The sockets in folders where no other user can have put them, by pid.
def sockets
  chosen = ENV["HEAPGRAPH_SOCKETS"].to_s
  (chosen.empty? ? Dir["{/tmp,/dev/shm}/heapgraph-[0-9]*"] : [chosen]).each_with_object({}) do |folder, found|
    stat = File.lstat(folder)
    next unless stat.directory? && stat.mode & 0o077 == 0

    Dir.children(folder).grep(/\A\d+\.sock\z/) do |name|
      user = proc_file(name.to_i, "status")[/^Uid:\s*\d+\s+(\d+)/, 1]
      found[name.to_i] = File.join(folder, name) if user && [0, user.to_i].include?(stat.uid)
    end
  rescue SystemCallError
    next
  end
end

def dial(path)
  path && UNIXSocket.new(path)
rescue SystemCallError
  nil
end

def processes
  sockets.sort.filter_map do |pid, path|
    next unless pid != Process.pid && (agent = dial(path))

    agent.close
    command = proc_file(pid, "cmdline").tr("\0", " ").strip.force_encoding("UTF-8").scrub
    { pid: pid, parent: proc_file(pid, "status")[/^PPid:\s*(\d+)/, 1].to_i, rss_bytes: rss(pid), command: command }
  end
end

def send_file(number, file)
  packer = Zlib::Deflate.new(Zlib::BEST_SPEED)
  while (piece = file.read(PIECE_BYTES))
    say(file: number, piece: [packer.deflate(piece)].pack("m0"))
  end
  say(file: number, piece: [packer.finish].pack("m0"))
end

# A forked dump goes through pipes and needs no disk. The application itself must never wait for the network.
def relay_dump(agent, is_forked)
  if is_forked
    readers, writers = Array.new(2) { IO.pipe.each(&:binmode) }.transpose
    writers.each do |writer|
      writer.fcntl(Fcntl::F_SETFL, 0) # Ruby makes pipes that do not block, which its own dump cannot write to
      agent.send_io(writer)
      writer.close
    end
    readers.each_with_index.map { |reader, number| Thread.new { send_file(number, reader) } }.each(&:join)
    agent.gets
  else
    files = Array.new(2) { Tempfile.create("heapgraph", binmode: true).tap { |file| File.unlink(file.path) } }
    files.each { |file| agent.send_io(file) }
    agent.gets.tap { files.each_with_index { |file, number| send_file(number, file.tap(&:rewind)) } }
  end
ensure
  (readers || files)&.each(&:close)
end

def relay(pid)
  agent = dial(sockets[pid]) or return say(missing: true)
  $stdout.write(agent.gets)
  while (line = $stdin.gets)
    next say(rss_bytes: rss(pid)) if line == "host\n"
    next say(temporary_disk) if line == "disk\n"

    agent.write(line)
    $stdout.write(reply = agent.gets || break)
    $stdout.write(relay_dump(agent, line.include?("fork")) || break) if line.start_with?("dump") && reply == "{}\n"
  end
rescue SystemCallError # one side has gone, which the other will notice
  nil
end

def locked?(path)
  File.open(path) { |file| !file.flock(File::LOCK_SH | File::LOCK_NB) }
rescue SystemCallError
  false
end

# The lock comes first: a process that exits meanwhile has then written its last word by the time that is read.
def describe_recorded(root, name)
  folder = File.join(root, name)
  facts = { folder: name.dup.force_encoding("UTF-8").scrub, is_locked: locked?("#{folder}/.lock") }
  timeline = File.binread("#{folder}/timeline.jsonl", 17 << 20).to_s
  facts.merge(timeline: [Zlib.deflate(timeline, Zlib::BEST_SPEED)].pack("m0"), files: Dir.children(folder).select(&:ascii_only?),
              inode: File.stat(folder).ino, changed_at: File.ctime("#{folder}/timeline.jsonl").to_f)
rescue SystemCallError
  facts.merge(timeline: "")
end

# Describes each process of a recording. Then it sends the files that are asked for, by a process's number and a name.
def serve_recording(root)
  closed = Dir.children(root).select { |name| File.directory?(File.join(root, name)) && !File.readable?(File.join(root, name)) }
  names = Dir.glob("**/timeline.jsonl", base: root).sort.map { |path| File.dirname(path) } + closed
  say(processes: names.size, time: Time.now.to_f, boot: proc_file("sys", "kernel/random/boot_id")[/\S+/])
  names.each { |name| say(describe_recorded(root, name)) }
  while (line = $stdin.gets)
    number, name = line.split
    send_recorded(File.join(root, names.fetch(number.to_i), File.basename(name.unpack1("m0"))))
  end
rescue SystemCallError => e
  say(error: e.class.new.message)
end

def send_recorded(path)
  File.open(path, "rb") { |file| send_file(0, file) }
  say({})
rescue SystemCallError => e
  say(error: e.class.new.message)
end

$stdout.binmode.sync = true
$stdout.write("\nheapgraph relay\n") # whatever a login prints comes before this
request, argument = $stdin.gets.split
case request
when "ps" then say(processes: processes)
when "recording" then serve_recording(argument.to_s.unpack1("m0").force_encoding("UTF-8"))
else relay(argument.to_i)
end
