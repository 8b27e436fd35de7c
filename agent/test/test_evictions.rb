# frozen_string_literal: true

require "helper"

class TestEvictions < AgentTest
  SOURCES = {
    "CACHE.shift if CACHE.size > 30_000" => true,
    "while @entries.length >= @max\n  @entries.shift" => true,
    "@list.pop if LIMIT < @list.count" => true,
    "STORE.shift while STORE.first[1][0] < Time.now" => true,
    "@rows.delete_if { |_, row| now - row.at > 60 } # née" => true,
    "@sessions.reject! { |_, each| each.expired? }" => true,
    "def reset!\n  ALL.clear" => false,
    "19.times { QUEUE.pop }" => false,
    "job = @jobs.shift if @jobs.size > 0" => false,
    "@listeners.delete(listener) # it has expired" => false,
    "def full? = ALL.size > 9\ndef forget(key)\n  ALL.delete(key)" => false
  }.freeze

  def test_an_eviction_depends_on_a_size_or_an_age
    Dir.mktmpdir do |folder|
      SOURCES.each do |source, is_eviction|
        File.write("#{folder}/app.rb", "#{source}\n")
        place = "#{folder}/app.rb:#{source.lines.size}"
        assert_equal is_eviction ? [place] : [], internal(:Evictions).among([place, "-e:1", "#{folder}:1"]), source
      end
    end
  end
end
