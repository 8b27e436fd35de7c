# frozen_string_literal: true

module Heapgraph
  # The unix socket of one process. It is opened again if the application closes or removes it.
  class Listener
    # Long enough for a daemon to finish closing descriptors and opening its own.
    REOPEN_SECONDS = 0.5
    SWEEP_SECONDS = 60

    def initialize
      @pid = Process.pid
      chosen = ENV["HEAPGRAPH_SOCKETS"].to_s
      parent = File.writable?("/tmp") ? "/tmp" : "/dev/shm" # which a read-only container still has
      @folder = File.expand_path(chosen.empty? ? "#{parent}/heapgraph-#{Process.euid}" : chosen)
      @path = File.join(@folder, "#{@pid}.sock")
      @swept_at = Clock.now
      open
      @thread = Threads.start { loop { admit } }
    end

    # Left to start later, the thread could hold Ruby's lock just as a Ractor forks, and lock up that child.
    def wait_until_idle
      Thread.pass until @thread.stop?
    end

    def close
      @server.close
    end

    def remove
      File.unlink(@path) if @pid == Process.pid
    end

    # A process that ends by exit! or SIGKILL leaves its socket.
    def remove_stale_sockets
      Dir.children(@folder).grep(/\A\d+\.sock\z/) do |name|
        Process.kill(0, name.to_i)
      rescue SystemCallError
        begin
          UNIXSocket.new(File.join(@folder, name)).close # connect, since a live process in another container has no pid here
        rescue Errno::ECONNREFUSED
          File.unlink(File.join(@folder, name))
        end
      end
    end

    private

    def open
      Errors.suppress { Dir.mkdir(@folder, 0o700) } unless File.exist?(@folder)
      stat = File.lstat(@folder)
      unless stat.directory? && stat.owned? && stat.mode & 0o077 == 0
        raise Error, "#{@folder} must be a folder of this user with mode 0700"
      end

      File.unlink(@path) if File.exist?(@path) # left by an exec, or by an earlier owner of this pid
      @server = Descriptor.new(UNIXServer.new(@path))
    end

    # A worker that forks for each job would otherwise fill the folder.
    def sweep
      return if (seconds = Clock.now - @swept_at) < SWEEP_SECONDS

      @swept_at = Clock.now
      Work.apart(at_most: 100_000) { Errors.suppress { remove_stale_sockets if Clock.epoch - File.mtime(@folder).to_f < seconds } }
    end

    def admit
      Work.apart { Frameworks.hook }
      sweep
      return File.lstat(@path) unless @server.readable?

      session = Session.new(@server.io.accept)
      Threads.start { session.serve }
    rescue Errno::EMFILE, Errno::ENFILE, ThreadError # out of descriptors or threads, for now
      session&.close
      sleep 1
    rescue IOError, SystemCallError
      close
      sleep REOPEN_SECONDS
      Errors.suppress { open }
    end
  end
  private_constant :Listener
end
