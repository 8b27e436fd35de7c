# frozen_string_literal: true

require "helper"

class TestBytecode < AgentTest
  def removals(word, body, name: "work")
    method = RubyVM::InstructionSequence.compile("def #{name}(key)\n#{body}\nend", "a.rb").to_enum(:each_child).first
    internal(:Bytecode).new(method).removals(word)
  end

  def test_code_that_can_remove_entries_is_found
    assert_equal ["a.rb:3"], removals("CACHE", "CACHE[key] = 1\nCACHE.shift if CACHE.size > 9")
    assert_equal ["a.rb:3"], removals("CACHE", "all = Store::CACHE\nkey.each { |one| all.delete(one) }")
    assert_equal ["a.rb:2"], removals("@rows", "@rows = @rows.last(10)")
    assert_equal ["a.rb:2"], removals("rows", "key.rows.clear")
    assert_equal ["a.rb:3"], removals(nil, "seen = []\nseen.pop")
  end

  def test_code_that_only_adds_is_not
    assert_empty removals("CACHE", "CACHE[key] = 1\nkey.delete(:id)")
    assert_empty removals("@rows", "@rows ||= []\n@rows += [key]")
    assert_empty removals("@rows", "@rows = []", name: "initialize")
  end

  def test_the_calls_of_one_line
    code = RubyVM::InstructionSequence.compile("first\nNotice.new.copy_to(1)")
    assert_equal %i[initialize copy_to], internal(:Bytecode).new(code).calls_at(2)
  end
end
