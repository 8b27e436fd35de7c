require "tzinfo"
ZONES = TZInfo::Timezone.all_data_zone_identifiers.grep(/\AEurope/)
step(every: 20) { |number| TZInfo::Timezone.get(ZONES.fetch(number)).now }
