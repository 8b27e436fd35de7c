Span = Struct.new(:text)
step { |number| (Thread.current[:spans] ||= []) << Span.new("span #{number} " * 20) }
