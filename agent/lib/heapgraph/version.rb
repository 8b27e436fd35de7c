# frozen_string_literal: true

module Heapgraph
  VERSION = "0.1.0"
end
