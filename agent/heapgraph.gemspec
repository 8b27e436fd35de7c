# frozen_string_literal: true

Gem::Specification.new do |spec|
  spec.name = "heapgraph"
  # Read, not required: a process that heapgraph started has defined the constant already.
  spec.version = File.read(File.join(__dir__, "lib/heapgraph/version.rb"))[/VERSION = "(.+)"/, 1]
  spec.summary = "Lets heapgraph find what a Ruby process keeps, who keeps it and which line to change."
  spec.authors = ["The heapgraph maintainers"]
  spec.license = "MIT"
  spec.required_ruby_version = ">= 2.7"
  spec.files = Dir.glob("lib/**/*.rb", base: __dir__)
end
