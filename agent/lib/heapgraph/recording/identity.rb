# frozen_string_literal: true

module Heapgraph
  # Which program a process runs, where, and from which release.
  module Identity
    RELEASE_VARIABLES = %w[HEAPGRAPH_RELEASE HEROKU_RELEASE_VERSION KAMAL_VERSION SENTRY_RELEASE DD_VERSION].freeze
    SOURCE_FILES = ["Gemfile.lock", "config.ru", "{app,lib,config}/**/*.rb"].freeze
    MAX_RELEASE_LENGTH = 40
    START_TIME_FIELD = 19 # of /proc/PID/stat, counted from the state

    class << self
      def host
        ENV["DYNO"] || Socket.gethostname
      end

      # Arguments and titles may hold secrets, so it is only the script's name.
      def command
        name = File.basename($PROGRAM_NAME.b[/\S+/].to_s)
        name.end_with?(".rb") || name.start_with?("-") ? "ruby #{name}" : name
      end

      # These tell whether a pid on the reader's machine is this very process.
      def of_process
        {
          boot: Linux.read("/proc/sys/kernel/random/boot_id")&.strip,
          pid_namespace: Errors.suppress { File.stat("/proc/self/ns/pid").ino },
          start_ticks: Linux.read("/proc/self/stat")&.rpartition(") ")&.last&.split(" ")&.[](START_TIME_FIELD)&.to_i
        }
      end

      # It may read thousands of files, so a copy calls it.
      def release
        root = File.dirname(ENV["BUNDLE_GEMFILE"]) if ENV["BUNDLE_GEMFILE"]
        stated = ENV.values_at(*RELEASE_VARIABLES).compact.find { |text| !text.empty? }
        stated ||= File.binread("#{root}/REVISION", MAX_RELEASE_LENGTH) if root && File.file?("#{root}/REVISION")
        stated.to_s.b[/[[:graph:]]{1,#{MAX_RELEASE_LENGTH}}/o] || checksum(root)
      end

      private

      def checksum(root)
        files = root ? Dir.glob(SOURCE_FILES, base: root).sort.map { |file| File.join(root, file) } : [$PROGRAM_NAME]
        text = "".b
        sums = files.select { |file| File.file?(file) }.map { |file| File.open(file, "rb") { |source| source.read(1 << 20, text) }.to_s.sum(32) }
        format("%06x", sums.inject { |all, sum| ((all * 31) + sum) & 0xffffff }) if sums.any?
      end
    end
  end
  private_constant :Identity
end
