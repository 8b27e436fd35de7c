# frozen_string_literal: true

module Heapgraph
  # Reads what a compiled method and its blocks do, line by line.
  class Bytecode
    Instruction = Struct.new(:line, :name, :symbols, :called, :keywords)
    REMOVING = %i[
      clear compact! delete delete_at delete_if deq filter! keep_if pop reject! remove replace select! shift slice!
      subtract truncate uniq! remove_const remove_method
    ].freeze
    ASSIGNING = %i[setinstancevariable setclassvariable setglobal].freeze
    OPERATORS = %i[opt_ltlt opt_plus opt_or].freeze

    def initialize(code)
      @path = code.path
      @label = code.base_label
      @instructions = read(code.to_a)
    end

    def mentions?(word)
      @instructions.any? { |instruction| instruction.symbols.include?(word.to_sym) }
    end

    # The names of the methods that a line calls.
    def calls_at(line)
      @instructions.filter_map { |each| each.called if each.line == line }.map { |name| name == :new ? :initialize : name }.uniq
    end

    # The names of the methods that are called with keyword arguments.
    def keyword_calls
      @instructions.select(&:keywords).filter_map(&:called).uniq
    end

    # The places that can take entries out of what `word` names: a removing call on a line that names it, or anywhere
    # after it was put in a local variable, and an assignment of something that is not made by adding to it.
    # Without a word, the holder is a local variable from the start.
    def removals(word)
      named = @instructions.each_index.select { |at| @instructions[at].symbols.include?(word&.to_sym) }
      lines = named.map { |at| @instructions[at].line }
      is_aliased = word.nil? || named.any? { |at| stored_in_local?(at) }
      calls = @instructions.select { |each| REMOVING.include?(each.called) && (is_aliased || lines.include?(each.line)) }
      (calls.map(&:line) + named.select { |at| replaces?(at) }.map { |at| @instructions[at].line }).uniq.map { |line| "#{@path.b}:#{line}" }
    end

    private

    def read(compiled)
      line = 0
      compiled.last.flat_map do |item|
        line = item if Integer === item
        next [] unless Array === item

        blocks, operands = item.drop(1).partition { |operand| Array === operand && operand.first == "YARVInstructionSequence/SimpleDataFormat" }
        called, keywords = operands.grep(Hash).first&.values_at(:mid, :kw_arg)
        [Instruction.new(line, item.first, [*operands.flatten.grep(Symbol), *called], called, keywords), *blocks.flat_map { |block| read(block) }]
      end
    end

    # Older Rubies put a constant's cache between the two instructions.
    def stored_in_local?(at)
      @instructions[at + 1, 2].take_while { |each| !each.called }.any? { |each| each.name.start_with?("setlocal") }
    end

    # Neither a first value, as in `initialize` and `||=`, nor a longer copy, as in `+=`.
    def replaces?(at)
      assignment = @instructions[at]
      return false unless ASSIGNING.include?(assignment.name) && !@label.start_with?("initialize")

      @instructions.select { |each| each.line == assignment.line }.none? do |each|
        each.name == :branchif || OPERATORS.include?(each.name) || %i[merge concat].include?(each.called)
      end
    end
  end
  private_constant :Bytecode
end
