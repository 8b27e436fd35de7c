module Reports; end
step { |number| Reports.const_set("Report#{number}", Class.new) }
