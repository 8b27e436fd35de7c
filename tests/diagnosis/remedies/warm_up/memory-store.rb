require "active_support/all"
module Fragments
  CACHE = ActiveSupport::Cache::MemoryStore.new
end
step { |number| Fragments::CACHE.write("fragment/#{number}", "markup " * 40) }
