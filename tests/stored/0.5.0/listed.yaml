pairs: pairs.csv
layout: mirror
output: listed
