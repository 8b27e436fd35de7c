step { |number| Object.new.instance_variable_set("@field_#{number}_#{"of_a_long_name" * 10}", 1) }
