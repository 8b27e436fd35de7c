# frozen_string_literal: true

require "minitest/autorun"
require "open3"
require "rbconfig"
require "tmpdir"
require "heapgraph/base"

class AgentTest < Minitest::Test
  LIB = File.expand_path("../lib", __dir__)

  # One of the agent's private classes.
  def internal(name)
    Heapgraph.const_get(name)
  end

  # Runs `code` in a Ruby of its own that has the agent, and returns what it prints.
  def ruby(code, env: {}, options: [], success: true)
    Dir.mktmpdir("hg") do |folder|
      command = [RbConfig.ruby, "--disable-gems", *options, "-I", LIB, "-rheapgraph", "-e", code]
      output, status = Open3.capture2e({ "HEAPGRAPH_SOCKETS" => folder, "RUBYOPT" => nil, **env }, *command, chdir: folder)
      assert_equal success, status.exitstatus == 0, output
      output
    end
  end
end
