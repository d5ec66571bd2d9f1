<?xml version="1.0" encoding="UTF-8"?>
<archive xmlns="http://rs.tdwg.org/dwc/text/" metadata="eml.xml">
{% for member in members %}
{% set tag = "core" if loop.first else "extension" %}
  <{{ tag }} rowType="{{ member.row_type }}" encoding="UTF-8" fieldsTerminatedBy="\t" linesTerminatedBy="\n" fieldsEnclosedBy="" ignoreHeaderLines="1">
    <files><location>{{ member.file }}</location></files>
    <{{ "id" if loop.first else "coreid" }} index="0"/>
{% for term in member.terms %}
    <field index="{{ loop.index }}" term="{{ term }}"/>
{% endfor %}
  </{{ tag }}>
{% endfor %}
</archive>
